{# The common steps have no branches: SwiftShader's time to compile grows steeply with their number. #}
#import lib/real.wgsl
// mantissa * 2^exponent: a float that neither overflows nor underflows, whatever the driver does
// with subnormals. The mantissa is in [1, 2) in size, or is a zero, an infinity or a NaN.
struct Wide {
    mantissa: Real,
    exponent: i32,
}

const EXPONENT_LIMIT = 0x3fff0000;

// x * 2^exponent, for an x that is not subnormal.
fn scaled(x: Real, exponent: i32) -> Wide {
    let field = exponent_field(x);
    let is_special = (field == 0) | (field == TOP_FIELD);
    let total = clamp(exponent + field - BIAS, -EXPONENT_LIMIT, EXPONENT_LIMIT);
    return Wide(with_field(x, select(BIAS, field, is_special)), select(total, 0, is_special));
}

fn widen(x: Real) -> Wide {
    let subnormal = (exponent_field(x) == 0) & !is_zero(x);
    return scaled(select(x, scale_up(x, 64), subnormal), select(0, -64, subnormal));
}

// The nearest Real, subnormal or infinite if need be.
fn narrow(w: Wide) -> Real {
    // Adding 1 rounds the value to a subnormal's precision, and leaves its bits in the fraction.
    let rounded = 1.0 + abs(w.mantissa) * power_of_two(clamp(w.exponent + BIAS - 1, -70, 0));
    let tiny = real_from((high_word(rounded) - (u32(BIAS) << FIELD_SHIFT)) | sign_of(w.mantissa), low_word(rounded));
    let large = select(with_field(w.mantissa, w.exponent + BIAS), infinity(sign_of(w.mantissa)), w.exponent > BIAS);
    return select(select(tiny, large, w.exponent > -BIAS), w.mantissa, is_zero(w.mantissa) | !is_finite(w.mantissa));
}

fn wide_add(a: Wide, b: Wide) -> Wide {
    let a_exponent = select(a.exponent, -EXPONENT_LIMIT, is_zero(a.mantissa));
    let b_exponent = select(b.exponent, -EXPONENT_LIMIT, is_zero(b.mantissa));
    let top = max(a_exponent, b_exponent);
    let a_part = a.mantissa * power_of_two(max(a_exponent - top, -70));
    let b_part = b.mantissa * power_of_two(max(b_exponent - top, -70));
    return scaled(a_part + b_part, top);
}

fn wide_multiply(a: Wide, b: Wide) -> Wide { return scaled(a.mantissa * b.mantissa, a.exponent + b.exponent); }

fn wide_divide(a: Wide, b: Wide) -> Wide {
    if is_zero(b.mantissa) {
        return Wide(a.mantissa * infinity(sign_of(b.mantissa)), 0);
    }
    if is_zero(a.mantissa) || !is_finite(a.mantissa) || !is_finite(b.mantissa) {
        return Wide(a.mantissa / b.mantissa, 0);
    }
    let size = rounded_quotient(abs(a.mantissa), abs(b.mantissa));
    return scaled(select(size, -size, sign_of(a.mantissa) != sign_of(b.mantissa)), a.exponent - b.exponent);
}

// For a value that is not negative.
fn wide_sqrt(w: Wide) -> Wide {
    if is_zero(w.mantissa) || !is_finite(w.mantissa) {
        return w;
    }
    return scaled(rounded_root(w.mantissa * power_of_two(w.exponent & 1)), w.exponent >> 1u);
}

{% if T.name == "float64" %}
fn rounded_quotient(a: Real, b: Real) -> Real { return a / b; }
fn rounded_root(x: Real) -> Real { return sqrt(x); }
{% else %}
// a / b for a and b in [1, 2), correctly rounded. WGSL's division may be 2.5 ULP off, so it only
// gives a first guess, and the exact integer remainder settles the rest. No quotient is a tie.
fn rounded_quotient(a: f32, b: f32) -> f32 {
    let shift = u32(a < b);
    let inverse = 1.0 / b;
    let guess = bitcast<i32>(bitcast<f32>(bitcast<u32>(a) + (shift << 23u)) * inverse) - 0x3f000000;
    let divisor = bitcast<i32>(b) - 0x3f000000;
    // The high bits of both terms cancel, so they may wrap.
    let remainder = (bitcast<i32>(a) << (23u + shift)) - guess * divisor;
    let more = bitcast<i32>(fma(f32(remainder) * inverse, 0x1p-23f, 0x1.8p23f)) - 0x4b400000;
    let left = 2 * (remainder - more * divisor);
    let quotient = guess + more + i32(left > divisor) - i32(left < -divisor);
    return bitcast<f32>(bitcast<u32>(quotient) + 0x3f000000u - (shift << 23u));
}

// The square root of x in [1, 4), correctly rounded: a guess from below, then an integer remainder.
fn rounded_root(x: f32) -> f32 {
    let guess = u32(sqrt(x) * 0x1p24f) - 16u;
    let remainder = (u32(x * 0x1p23f) << 25u) - guess * guess;
    let more = remainder / (2u * guess);
    let root = guess + more - u32((2u * guess + more) * more > remainder);
    return f32((root + 1u) >> 1u) * 0x1p-23f;
}
{% endif %}
