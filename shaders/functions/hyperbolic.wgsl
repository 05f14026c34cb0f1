{# The hyperbolic functions and their inverses, in forms that neither cancel near zero nor overflow early. #}
#import lib/polynomials.wgsl, lib/exp_log.wgsl, lib/functions.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
// (e^|x| + weight * e^-|x|) / 2. The exponent is kept apart, as e^|x| overflows before half of it does.
fn half_exp_sum(x: Real, weight: Real) -> Real {
    let growth = reduced_exp(Split(size_at_most(x, EXP_REACH), 0.0));
    let decay = small_value(Wide(weight / (1.0 + growth.mantissa), -2 * growth.exponent));
    return from_parts(Wide(1.0 + opaque(growth.mantissa + decay), growth.exponent - 1));
}

fn real_cosh(x: Real) -> Real { return unless_nan(x, half_exp_sum(x, 1.0)); }

fn real_sinh(x: Real) -> Real {
    let near = fma(x * x * x, sinh_series(x * x), x);
    return odd_result(x, select(half_exp_sum(x, -1.0), size_of(near), size_is_below(x, 1.0)));
}

// From here on, asinh(x) and acosh(x) are both ln(2x).
const LOGARITHMIC_FROM = Real(0x1p30);

fn log_of_twice(size: Real) -> Real { return wide_log(scaled(size, 1)); }

fn real_asinh(x: Real) -> Real {
    let size = size_of(x);
    if !size_is_below(x, LOGARITHMIC_FROM) {
        return flip_sign(log_of_twice(size), sign_of(x));
    }
    let square = size * size;
    return odd_result(x, log_of_one_plus(opaque(size + square / (1.0 + sqrt(1.0 + square)))));
}

fn real_acosh(x: Real) -> Real {
    if !size_is_below(x, LOGARITHMIC_FROM) {
        return log_of_twice(x);
    }
    let excess = opaque(x - 1.0);
    let root = split_root(opaque(fma(excess, excess, 2.0 * excess)));
    return nan_unless(x >= 1.0, log_of_one_plus(opaque(opaque(excess + root.tail) + root.head)));
}

fn real_atanh(x: Real) -> Real {
    let size = size_at_most(x, 2.0);
    if size >= 1.0 {
        return nan_unless(size == 1.0, infinity(sign_of(x)));
    }
    // (1 + x) / (1 - x) is 1 + 2x + 2x^2 / (1 - x), where the division gives only the smaller part.
    return odd_result(x, 0.5 * log_of_one_plus(2.0 * opaque(size + opaque(size * size / opaque(1.0 - size)))));
}
