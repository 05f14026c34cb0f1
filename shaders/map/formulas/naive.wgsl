{# The textbook: WGSL's own operators and built-ins. #}
#import lib/naive_values.wgsl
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

{% for name, operator in {"equal": "==", "less": "<", "greater": ">", "less_or_equal": "<=", "greater_or_equal": ">="}.items() %}
fn naive_{{ name }}(a: Value, b: Value) -> u32 { return u32(a {{ operator }} b); }
{% endfor %}
fn naive_detect_nan(x: Value) -> u32 { return u32(x != x); }
fn naive_detect_infinity(x: Value) -> u32 { return u32(abs(x) > 0x1.fffffep127f) & select(params.negative, params.positive, x > 0.0); }
fn naive_at_least(x: Value, low: Value) -> Value { return max(x, low); }
fn naive_at_most(x: Value, high: Value) -> Value { return min(x, high); }
fn naive_clip(x: Value, low: Value, high: Value) -> Value { return min(max(x, low), high); }
{% set parameters = names | join(": Value, ") ~ ": Value" %}
fn naive_maximum({{ parameters }}) -> Value { return {{ "max(" * (names | length) }}a, {{ names | join("), ") }}); }
fn naive_minimum({{ parameters }}) -> Value { return {{ "min(" * (names | length) }}a, {{ names | join("), ") }}); }
fn naive_sum({{ parameters }}) -> Value { return {{ names | join(" + ") }}; }
fn naive_mean({{ parameters }}) -> Value { return ({{ names | join(" + ") }}) / bitcast<f32>(params.count); }

fn naive_bitwise_and(a: Value, b: Value) -> Value { return a & b; }
fn naive_bitwise_or(a: Value, b: Value) -> Value { return a | b; }
fn naive_bitwise_xor(a: Value, b: Value) -> Value { return a ^ b; }
fn naive_bitwise_not(x: Value) -> Value { return {{ "1u - x" if T.kind == "bool" else "~x" }}; }
fn naive_shift_left(x: Value, count: Value) -> Value { return select(Value(), x << u32(count), u32(count) < 32u); }
fn naive_shift_right(x: Value, count: Value) -> Value { return select((x >> 31u) >> 1u, x >> u32(count), u32(count) < 32u); }
fn naive_reinterpret(x: Value) -> {{ Out }} { return {{ "bitcast<%s>(x)" % Out if T.bits >= 32 else "y_decode(a_encode(x))" }}; }

fn naive_negate(x: Value) -> Value { return -x; }
fn naive_absolute(x: Value) -> Value { return abs(x); }
fn naive_signum(x: Value) -> Value { return {{ "min(x, 1u)" if T.kind == "uint" else "sign(x)" }}; }
fn naive_round_down(x: Value) -> Value { return floor(x); }
fn naive_round_up(x: Value) -> Value { return ceil(x); }
fn naive_round_to_even(x: Value) -> Value { return round(x); }

fn naive_relu(x: Value) -> Value { return max(x, Value()); }
fn naive_thresholded_relu(x: Value) -> Value { return select(0.0, x, x > bitcast<f32>(params.alpha)); }
fn naive_leaky_relu(x: Value) -> Value { return naive_parametric_relu(x, bitcast<f32>(params.alpha)); }
fn naive_parametric_relu(x: Value, slope: Value) -> Value { return select(x, x * slope, x < Value()); }
fn naive_hard_sigmoid(x: Value) -> Value { return saturate(x * bitcast<f32>(params.alpha) + bitcast<f32>(params.beta)); }
fn naive_hard_swish(x: Value) -> Value { return x * saturate(x / 6.0 + 0.5); }
fn naive_softsign(x: Value) -> Value { return x / (1.0 + abs(x)); }

fn naive_shrink(value: Value) -> Value {
    let x = f32(value);
    let lambd = bitcast<f32>(params.{{ "lambd" if T.is_float else "float_lambd" }});
    let bias = bitcast<f32>(params.{{ "bias" if T.is_float else "float_bias" }});
    return Value(select(select(0.0, x - bias, x > lambd), x + bias, x < -lambd));
}
