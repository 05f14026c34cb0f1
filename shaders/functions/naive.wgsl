{# The formulas as ONNX's documentation writes them, on WGSL's built-ins. #}
#import lib/functions.wgsl, lib/naive_values.wgsl
{% for name in "exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh".split() %}
fn naive_real_{{ name }}(x: f32) -> f32 { return {{ name }}(x); }
{% endfor %}
fn naive_real_expm1(x: f32) -> f32 { return exp(x) - 1.0; }
fn naive_real_log1p(x: f32) -> f32 { return log(1.0 + x); }
fn naive_real_sigmoid(x: f32) -> f32 { return 1.0 / (1.0 + exp(-x)); }
fn naive_real_softplus(x: f32) -> f32 { return log(exp(x) + 1.0); }

// WGSL has no erf. This is Abramowitz and Stegun's formula 7.1.26.
fn naive_real_erf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.3275911 * abs(x));
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(x) * (1.0 - series * exp(-x * x));
}

fn naive_integer_erf(x: Value) -> Value { return Value(naive_real_erf(f32(x))); }
fn naive_elu(x: f32) -> f32 { return select(x, params.alpha * (exp(x) - 1.0), x < 0.0); }
fn naive_selu(x: f32) -> f32 { return params.gamma * naive_elu(x); }
fn naive_celu(x: f32) -> f32 { return max(0.0, x) + min(0.0, params.alpha * (exp(x / params.alpha) - 1.0)); }
fn naive_silu(x: f32) -> f32 { return x * naive_real_sigmoid(x); }
fn naive_swish(x: f32) -> f32 { return x * naive_real_sigmoid(params.alpha * x); }
fn naive_mish(x: f32) -> f32 { return x * tanh(naive_real_softplus(x)); }
fn naive_gelu(x: f32) -> f32 { return 0.5 * x * (1.0 + naive_real_erf(x / sqrt(2.0))); }
fn naive_gelu_tanh(x: f32) -> f32 { return 0.5 * x * (1.0 + tanh(0.7978845608 * (x + 0.044715 * x * x * x))); }
{% for name in ("silu", "swish", "gelu", "gelu_tanh") %}
fn naive_{{ name }}_unit(a: f32, b: f32) -> f32 { return naive_{{ name }}(a) * b; }
{% endfor %}
{% set E = inputs[-1][1] %}
{% set Exponent = "f32" if E.is_float else "i32" if E.kind == "int" else "u32" %}

fn naive_pow_bits(base: Value, exponent: {{ Exponent }}) -> Value { return Value(pow(f32(base), f32(exponent))); }
