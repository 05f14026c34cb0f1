{# The built-ins are not used: log(0) is -88 on SwiftShader, and f64 exp returns about 0. #}
#import lib/polynomials.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
{% set double = T.name == "float64" %}
{% macro horner(x, coefficients) %}
    var series = Real({{ coefficients[-1] }});
{% for coefficient in coefficients[-2::-1] %}
    series = fma(series, {{ x }}, Real({{ coefficient }}));
{% endfor %}
{% endmacro %}
// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
const LN2_HIGH = Real({{ "0.6931471803691238" if double else "0.693145751953125" }});
const LN2_LOW = Real({{ "1.9082149292705877e-10" if double else "1.428606820309417e-06" }});
const EXP_CUTOFF = Real({{ 770 if double else 128 }}.0);

// e^x as mantissa * 2^exponent, for x <= 0, with the mantissa in [0.7, 1.42]. It is 0 for a NaN
// and below -EXP_CUTOFF, where even two billion such terms add up to less than any subnormal.
fn exp_parts(x: Real) -> Wide {
    let in_range = (high_word(x) & 0x7fffffffu) < high_word(EXP_CUTOFF);
    let bounded = select(Real(), x, in_range);
    let whole = round(f32(bounded) * 1.4426950408889634);
    let rough = fma(Real(whole), -LN2_HIGH, bounded);
    // Mesa would merge the two parts of ln 2 again. A zero that it cannot foresee keeps them apart.
    let zero = bitcast<u32>(whole) & 1u;
    let r = fma(Real(whole), -LN2_LOW, real_from(high_word(rough) | zero, low_word(rough)));
{% set taylor = [1.0] %}
{% for n in range(1, 14 if double else 8) %}{% set _ = taylor.append(taylor[-1] / n) %}{% endfor %}
{{ horner("r", taylor) }}    return Wide(select(Real(), series, in_range), i32(whole));
}

// A value as mantissa * 2^exponent, with the mantissa in [0.7, 1.42].
fn centered(w: Wide) -> Wide {
    let halve = w.mantissa > 1.4142135;
    return Wide(select(w.mantissa, w.mantissa * 0.5, halve), w.exponent + i32(halve));
}

// ln(w) + small, for a finite w above zero.
fn log_plus(w: Wide, small: Real) -> Real {
    let parts = centered(w);
    let whole = Real(parts.exponent);
    // ln(1 + f) is 2 atanh(s). With 2s written as f - s f, the error of the division hardly counts.
    let f = opaque(parts.mantissa - 1.0);
    let s = f / (2.0 + f);
    let rest = fma(s, 2.0 * s * s * atanh_series(s * s) - f, fma(whole, LN2_LOW, small));
    return fma(whole, LN2_HIGH, opaque(f + opaque(rest)));
}

fn wide_log(w: Wide) -> Real {
    if is_zero(w.mantissa) {
        return infinity(0x80000000u);
    }
    if sign_of(w.mantissa) != 0u {
        return not_a_number();
    }
    if !is_finite(w.mantissa) {
        return w.mantissa;
    }
    return log_plus(w, 0.0);
}

// ln(1 + x) for a finite x above -1: the logarithm of the rounded sum, corrected by what the sum lost.
fn log_of_one_plus(x: Real) -> Real {
    let sum = opaque(1.0 + x);
    let lost = x - opaque(sum - 1.0);
    return log_plus(scaled(sum, 0), select(Real(), lost / sum, sum < 0x1p60));
}

// ln(1 + w) for w >= 0, with all its digits however small w is.
fn wide_log1p(w: Wide) -> Wide {
    if w.exponent < -60 || !is_finite(w.mantissa) {
        return w;
    }
    return scaled(log_of_one_plus(narrow(w)), 0);
}
