{# The float type that T is computed in, and access to its sign and exponent. #}
#import lib/floats.wgsl, lib/order.wgsl
{% if T.name == "float64" %}
alias Real = f64;
const BIAS = 1023;
const FIELD_SHIFT = 20u;
fn high_word(x: Real) -> u32 { return encode_float64(x).y; }
fn low_word(x: Real) -> u32 { return encode_float64(x).x; }
fn real_from(high: u32, low: u32) -> Real { return decode_float64(vec2(low, high)); }
{% else %}
alias Real = f32;
const BIAS = 127;
const FIELD_SHIFT = 23u;
fn high_word(x: Real) -> u32 { return bitcast<u32>(x); }
fn low_word(x: Real) -> u32 { return 0u; }
fn real_from(high: u32, low: u32) -> Real { return bitcast<f32>(high); }
{% endif %}
{% if T.name == "float32" %}
fn to_real(bits: Bits) -> Real { return bitcast<f32>(bits); }
fn to_bits(x: Real) -> Bits { return bitcast<u32>(x); }
{% elif T.is_float %}
fn to_real(bits: Bits) -> Real { return decode_{{ T.name }}(bits); }
fn to_bits(x: Real) -> Bits { return encode_{{ T.name }}(x); }
{% endif %}
const TOP_FIELD = 2 * BIAS + 1;
fn sign_of(x: Real) -> u32 { return high_word(x) & 0x80000000u; }
fn exponent_field(x: Real) -> i32 { return i32((high_word(x) & 0x7fffffffu) >> FIELD_SHIFT); }

// The even factor drops the sign. Mesa 26 can compile a shift here to a float compare, which flushes subnormals.
fn is_zero(x: Real) -> bool { return ((high_word(x) * 6u) | low_word(x)) == 0u; }

fn is_finite(x: Real) -> bool { return exponent_field(x) != TOP_FIELD; }
fn infinity(sign_bit: u32) -> Real { return real_from(sign_bit | (u32(TOP_FIELD) << FIELD_SHIFT), 0u); }
fn not_a_number() -> Real { return real_from(0x7fffffffu, 0u); }

// 2^exponent, for an exponent in the normal range.
fn power_of_two(exponent: i32) -> Real { return real_from(u32(exponent + BIAS) << FIELD_SHIFT, 0u); }

fn with_field(x: Real, field: i32) -> Real {
    let kept = high_word(x) & (0x80000000u | ((1u << FIELD_SHIFT) - 1u));
    return real_from(kept | (u32(field) << FIELD_SHIFT), low_word(x));
}

// x * 2^exponent, for a small x that may be subnormal: no float operation ever sees a subnormal.
fn scale_up(x: Real, exponent: i32) -> Real {
    let field = exponent_field(x);
    // A subnormal has the scale of field 1 and no leading one, which is subtracted again.
    let leading_one = real_from(sign_of(x) | (u32(exponent + 1) << FIELD_SHIFT), 0u);
    return with_field(x, max(field, 1) + exponent) - select(Real(), leading_one, field == 0);
}

fn real_is_nan(x: Real) -> bool {
    return ((high_word(x) & 0x7fffffffu) | min(low_word(x), 1u)) > (u32(TOP_FIELD) << FIELD_SHIFT);
}

fn size_of(x: Real) -> Real { return real_from(high_word(x) & 0x7fffffffu, low_word(x)); }
fn flip_sign(x: Real, sign_bit: u32) -> Real { return real_from(high_word(x) ^ sign_bit, low_word(x)); }

// Whether |x| < limit, for a limit with few digits. A NaN is above every limit.
fn size_is_below(x: Real, limit: Real) -> bool { return (high_word(x) & 0x7fffffffu) < high_word(limit); }

fn size_at_most(x: Real, limit: Real) -> Real { return select(limit, size_of(x), size_is_below(x, limit)); }
