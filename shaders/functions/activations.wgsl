{# Coefficients come as a mantissa and an exponent, so that no product with one leaves the range on the way. #}
#import lib/functions.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
fn alpha() -> Wide { return Wide(Real(params.alpha_mantissa), params.alpha_exponent); }
fn gamma() -> Wide { return Wide(Real(params.gamma_mantissa), params.gamma_exponent); }
// True for some NaNs too.
fn is_below_zero(x: Real) -> bool { return sign_of(x) != 0u && !is_zero(x); }

fn elu(x: Real) -> Real {
    if is_below_zero(x) {
        return times_parts(real_expm1(x), alpha());
    }
    return x;
}

fn selu(x: Real) -> Real {
    let below_zero = is_below_zero(x);
    let mantissa = gamma().mantissa * select(Real(1.0), alpha().mantissa, below_zero);
    let exponent = gamma().exponent + select(0, alpha().exponent, below_zero);
    return times_parts(select(x, real_expm1(x), below_zero), Wide(mantissa, exponent));
}

// x as a Wide in which an infinity is merely huge.
fn finite_wide(x: Real) -> Wide {
    if !is_finite(x) {
        return Wide(flip_sign(1.0, sign_of(x)), 4 * BIAS);
    }
    return widen(x);
}

// mantissa * 2^exponent, as an argument for the exponential.
fn exp_argument(mantissa: Split, exponent: i32) -> Split {
    let x = split_scale(mantissa, power_of_two(clamp(exponent, -70, 14)));
    return Split(within_reach(x.head).head, select(Real(), x.tail, size_is_below(x.head, EXP_REACH)));
}

fn celu(x: Real) -> Real {
    let w = finite_wide(x);
    let exponent = w.exponent - alpha().exponent;
    if !is_below_zero(x) || real_is_nan(x) || exponent < -60 {
        return x;
    }
    let change = expm1_parts(exp_argument(split_divide(w.mantissa, split_of(alpha().mantissa)), exponent));
    return times_parts(change.mantissa, Wide(alpha().mantissa, alpha().exponent + change.exponent));
}

// The rest are x times a gate between 0 and 1, given as parts. Gelu's gates are with the error function.
fn silu_gate(x: Real) -> Wide { return sigmoid_parts(within_reach(x)); }

fn swish_gate(x: Real) -> Wide {
    if is_zero(alpha().mantissa) {
        return Wide(select(not_a_number(), 0.5, is_finite(x)), 0);
    }
    if size_is_below(x, 64.0) && abs(alpha().exponent) <= 1 {
        return sigmoid_parts(split_multiply(split_of(x), split_of(Real(params.alpha))));
    }
    let w = finite_wide(x);
    let product = split_multiply(split_of(w.mantissa), split_of(alpha().mantissa));
    return sigmoid_parts(exp_argument(product, w.exponent + alpha().exponent));
}

// tanh(ln(1 + e)) is n / (n + 2), where n = e (e + 2).
fn mish_gate(x: Real) -> Wide {
    let growth = split_exp_parts(Split(min(within_reach(x).head, 20.0), 0.0));
    let e = opaque(small_value(growth));
    let n = opaque(fma(e, e, 2.0 * e));
    if n > 2.0 {
        return Wide(1.0 - 2.0 / (n + 2.0), 0);
    }
    // That is e (1 - share), in which the error of the division shrinks with e.
    let share = opaque(fma(e, e, e) / (n + 2.0));
    return Wide(fma(-growth.mantissa, share, growth.mantissa), growth.exponent);
}

// A gate that an infinity has shut is exactly 0, and their product is NaN.
fn is_shut_on_infinity(x: Real, gate: Wide) -> bool { return !is_finite(x) && gate.exponent < -BIAS; }

fn plain_gated(x: Real, gate: Wide) -> Real { return x * (gate.mantissa * power_of_two(gate.exponent)); }

// Whether nothing underflowed in plain_gated.
fn is_plain(x: Real, gate: Wide) -> bool {
    return gate.exponent > 10 - BIAS && (abs(plain_gated(x, gate)) > SAFELY_NORMAL || is_zero(x));
}

fn gated(x: Real, gate: Wide) -> Real {
    if is_plain(x, gate) {
        return plain_gated(x, gate);
    }
    return select(narrow(wide_times_parts(x, gate)), not_a_number(), is_shut_on_infinity(x, gate));
}

// The activation may be far below the range, and its product with b within it.
fn gated_product(a: Real, gate: Wide, b: Real) -> Real {
    let plain = opaque(plain_gated(a, gate)) * b;
    if is_plain(a, gate) && exponent_field(b) != 0 && (abs(plain) > SAFELY_NORMAL || is_zero(a)) {
        return plain;
    }
    let activation = wide_times_parts(a, gate);
    let vanishes = is_zero(narrow(activation)) && !is_finite(b);
    return select(narrow(wide_times_parts(b, activation)), not_a_number(), vanishes || is_shut_on_infinity(a, gate));
}

{% if T.name == "float16" %}
// No float16 times its gate comes near the ends of float32's range.
fn half_gated(x: f32, gate: f32) -> f32 { return select(x * gate, not_a_number(), high_word(x) >= 0xff800000u); }
fn silu(x: Real) -> Real { return half_gated(x, plain_sigmoid(x)); }
{% else %}
fn silu(x: Real) -> Real { return gated(x, silu_gate(x)); }
{% endif %}
{% for name in ("silu", "swish", "mish", "gelu", "gelu_tanh") %}
  {% if name not in ("silu", "gelu") %}
fn {{ name }}(x: Real) -> Real { return gated(x, {{ name }}_gate(x)); }
  {% endif %}
fn {{ name }}_unit(a: Real, b: Real) -> Real { return gated_product(a, {{ name }}_gate(a), b); }
{% endfor %}
