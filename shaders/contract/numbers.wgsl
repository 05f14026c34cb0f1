{# The arithmetic that sums are made in. `records` names the bindings that hold wide intermediates. #}
#import contract/axes.wgsl
#import contract/finish.wgsl, lib/integer.wgsl, lib/naive_values.wgsl, lib/real.wgsl, lib/sizes.wgsl, lib/wide.wgsl
{% set words = arithmetic != "naive" and T.value_type == "vec2<u32>" %}
{% if arithmetic == "wide" %}
alias Number = Wide;
fn add(p: Number, q: Number) -> Number { return wide_add(p, q); }
fn multiply(p: Number, q: Number) -> Number { return wide_multiply(p, q); }
fn number(value: Real) -> Number { return widen(value); }
{% else %}
alias Number = {{ "Value" if arithmetic == "naive" else "Vec4" if vec4s else T.value_type }};
fn add(p: Number, q: Number) -> Number { return {{ "int_add(p, q)" if words else "p + q" }}; }
fn multiply(p: Number, q: Number) -> Number { return {{ "int_multiply(p, q)" if words else "p * q" }}; }
  {% if arithmetic == "naive" %}
fn number(value: {{ T.value_type }}) -> Number { return to_value(value); }
  {% else %}
fn number(value: {{ T.value_type }}) -> Number { {{ "watch(value); " if watches }}return Number(value); }
  {% endif %}
{% endif %}
alias Vec4 = vec4<{{ T.value_type }}>;
{% for name in "ab" %}
  {% if name in records %}
fn {{ name }}_number(i: u32) -> Number { return Wide({{ name }}[i].mantissa, {{ name }}[i].exponent); }
  {% elif name in vec4s %}
fn {{ name }}_number(i: u32) -> Number { let v4 = {{ name }}_get4(i / 4u); {{ "watch_vec4(v4); " if watches }}return v4; }
  {% else %}
fn {{ name }}_number(i: u32) -> Number { return number({{ name }}_get(i)); }
  {% endif %}
{% endfor %}

// Where an output's first term lies.
struct Origin {
    offsets: vec4<u32>,
{% if gathers %}
    marks: vec4<u32>,
{% endif %}
}

fn origin_of(output: u32) -> Origin { return Origin(batch_offsets(output){{ ", batch_marks(output)" if gathers }}); }

fn product(origin: Origin, term: u32) -> Number {
    let at = origin.offsets + sum_offsets(term);
    return {{ "gathered_product(at, origin.marks + sum_marks(term))" if gathers else "multiply(a_number(at.x), b_number(at.y))" }};
}

fn store(i: u32, origin: Origin, sum: Number) {
    let c = origin.offsets.w;
{% if "y" in records %}
    y[i] = StoredWide(sum.mantissa, sum.exponent);
{% elif arithmetic == "wide" %}
    y_set(i, narrow(finish_wide(sum, c)));
{% elif arithmetic == "naive" %}
    y_set(i, from_value({{ "Value(params.alpha) * " if scales }}sum{% if adds_bias %} + {{ "Value(params.beta) * " if scales }}to_value(c_get(c)){% endif %}));
{% elif "y" in vec4s %}
    y_set4(i, finish_vec4(sum, c + vec4(0u, 1u, 2u, 3u) * params.bias_step));
{% else %}
    y_set(i, finish({{ "(sum.x + sum.y) + (sum.z + sum.w)" if vec4s else "sum" }}, c));
{% endif %}
}
