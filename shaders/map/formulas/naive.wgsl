{# The textbook: WGSL's own operators and built-ins. #}
{% set Out = "f32" if Y.is_float else "i32" if Y.kind == "int" else "u32" %}
{% set names = inputs | map("first") | list %}
fn naive_add(a: Value, b: Value) -> Value { return a + b; }
fn naive_subtract(a: Value, b: Value) -> Value { return a - b; }
fn naive_multiply(a: Value, b: Value) -> Value { return a * b; }
fn naive_divide(a: Value, b: Value) -> Value { return {{ "a / b" if T.is_float else "select(a / b, Value(), b == Value())" }}; }
fn naive_reciprocal(x: Value) -> Value { return 1.0 / x; }
fn naive_square_root(x: Value) -> Value { return sqrt(x); }
fn naive_choose(condition: u32, a: Value, b: Value) -> Value { return select(b, a, condition != 0u); }
fn naive_convert(x: Value) -> {{ Out }} { return {{ Out }}({{ "x != Value()" if Y.kind == "bool" else "x" }}); }

{% if T.is_float %}
// Long division, as in C's fmod. WGSL's % rounds a product, which loses digits on any input.
fn naive_truncated_remainder(a: Value, b: Value) -> Value {
    var rest = abs(a);
    for (var place = clamp(frexp(a).exp - frexp(b).exp, 0, 127); place >= 0; place--) {
        let part = ldexp(abs(b), place);
        rest -= select(0.0, part, rest >= part);
    }
    return sign(a) * rest;
}
{% else %}
fn naive_truncated_remainder(a: Value, b: Value) -> Value { return select(a - a / b * b, Value(), b == Value()); }
{% endif %}

fn naive_floored_remainder(a: Value, b: Value) -> Value {
    let rest = naive_truncated_remainder(a, b);
    return select(select(rest, rest + b, (rest < Value()) != (b < Value())), Value() * b, rest == Value());
}
