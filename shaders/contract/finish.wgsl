{# From a sum to an output: alpha * sum + beta * c. #}
#import contract/numbers.wgsl, lib/integer.wgsl, lib/naive_values.wgsl, lib/real.wgsl, lib/wide.wgsl
{% set Value = T.value_type %}
fn finish(sum: {{ Value }}, c: u32) -> {{ Value }} {
{% if scales %}
    return narrow(finish_wide(widen(sum), c));
{% elif adds_bias and T.is_float %}
    // Adding zero would flush a subnormal bias. Beside any other sum, that loss is inside the bound.
    let bias = c_get(c);
    return select(sum + bias, bias, is_zero(sum) && !is_zero(bias));
{% elif adds_bias %}
    return {{ "int_add(sum, c_get(c))" if T.bits == 64 else "sum + c_get(c)" }};
{% else %}
    return sum;
{% endif %}
}

fn finish_vec4(sums: Vec4, c: vec4<u32>) -> Vec4 {
{% if scales %}
    // A loop, since each copy of the wide arithmetic takes long to compile.
    var results = array<{{ Value }}, 4>();
    for (var lane = 0u; lane < 4u; lane++) {
        results[lane] = finish(sums[lane], c[lane]);
    }
    return Vec4(results[0], results[1], results[2], results[3]);
{% else %}
    return Vec4(finish(sums.x, c.x), finish(sums.y, c.y), finish(sums.z, c.z), finish(sums.w, c.w));
{% endif %}
}

fn finish_wide(sum: Wide, c: u32) -> Wide {
{% if scales %}
    let total = wide_multiply(sum, scaled(Real(params.mantissas.x), params.exponents.x));
  {% if adds_bias %}
    return wide_add(total, wide_multiply(widen(c_get(c)), scaled(Real(params.mantissas.y), params.exponents.y)));
  {% else %}
    return total;
  {% endif %}
{% else %}
    return {{ "wide_add(sum, widen(c_get(c)))" if adds_bias else "sum" }};
{% endif %}
}
