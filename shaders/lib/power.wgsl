{# x^y as 2^(y log2 x), with enough extra digits that a result which a Real can hold comes out exact. #}
#import lib/polynomials.wgsl, lib/constants.wgsl, lib/exp_log.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
// What a power needs to know of its exponent, whatever type that has.
struct Power {
    value: Split, // cut to POWER_REACH in size
    is_zero: bool,
    is_nan: bool,
    is_negative: bool,
    is_whole: bool, // as an infinity is
    is_odd: bool,
}

const POWER_REACH = Real(0x1p80);

fn power_from_real(y: Real) -> Power {
    let size = size_at_most(y, POWER_REACH);
    let is_whole = is_zero(y) || (size >= 1.0 && floor(size) == size);
    let is_odd = is_whole && floor(0.5 * size) != 0.5 * size;
    return Power(split_of(flip_sign(size, sign_of(y))), is_zero(y), real_is_nan(y), sign_of(y) != 0u, is_whole, is_odd);
}

// For a finite w above zero.
fn split_log2(w: Wide) -> Split {
    let parts = centered(w);
    let f = opaque(parts.mantissa - 1.0);
    let s = split_divide(f, split_sum(2.0, f));
    let square = split_multiply(s, s);
    let z = split_value(square);
    let series = split_sum(SPLIT_THIRD.head, opaque(fma(z, fine_atanh_series(z), SPLIT_THIRD.tail)));
    let half_log = split_add(s, split_multiply(s, split_multiply(square, series)));
    return split_add(Split(Real(parts.exponent), 0.0), split_multiply(half_log, SPLIT_TWO_OVER_LN2));
}

// It stops growing and shrinking at 2^(2^20) and its reciprocal.
fn split_exp2(x: Split) -> Wide {
    if !size_is_below(x.head, 0x1p20) {
        return Wide(1.0, select(0x100000, -0x100000, x.head < 0.0));
    }
    let whole = round(f32(x.head + x.tail));
    let fraction = split_add(Split(opaque(x.head - Real(whole)), 0.0), Split(x.tail, 0.0));
    let r = split_multiply(fraction, SPLIT_LN2);
    let z = split_value(r);
    let start = split_add(split_sum(1.0, r.head), split_scale(split_multiply(r, r), 0.5));
    let rest = opaque(fma(z * z * z, exp_series(z), opaque(start.tail + r.tail)));
    return scaled(start.head + rest, i32(whole));
}

// With the special cases of IEEE 754's pow.
fn raised(base: Wide, power: Power) -> Wide {
    let size = size_of(base.mantissa);
    let is_ordinary = is_finite(size) && !is_zero(size);
    let is_negative = sign_of(base.mantissa) != 0u;
    if power.is_zero || (is_ordinary && !is_negative && size == 1.0 && base.exponent == 0) {
        return Wide(1.0, 0);
    }
    if power.is_nan || real_is_nan(size) || (is_ordinary && is_negative && !power.is_whole) {
        return Wide(not_a_number(), 0);
    }
    let sign_bit = select(0u, sign_of(base.mantissa), power.is_odd);
    if !is_ordinary {
        return Wide(select(real_from(sign_bit, 0u), infinity(sign_bit), is_zero(size) == power.is_negative), 0);
    }
    let result = split_exp2(split_multiply(split_log2(Wide(size, base.exponent)), power.value));
    return Wide(flip_sign(result.mantissa, sign_bit), result.exponent);
}

fn wide_pow(base: Wide, exponent: Real) -> Wide { return raised(base, power_from_real(exponent)); }
