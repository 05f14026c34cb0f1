{# Pow, on the bits of a base of type T and of an exponent of any type. #}
#import map/soft_float.wgsl, map/words.wgsl, lib/integer.wgsl, lib/order.wgsl, lib/power.wgsl, lib/real.wgsl
#import lib/split.wgsl, lib/wide.wgsl
{% set E = inputs[1][1] %}
alias ExponentBits = {{ E.bits_type }};

// The exponent with all of its digits, so that even a 64-bit one is known to be odd.
fn exact_exponent(bits: ExponentBits) -> Soft {
    let words = {{ "bits" if E.bits == 64 else "Words(bits, 0u)" }};
{% if E.is_float %}
    return soft_decode(words, {{ E.bits }}u, {{ E.fraction_bits }}u);
{% else %}
    let at_top = shift_left64(words, {{ 64 - E.bits }}u);
    let negative = {{ "at_top.y >= 0x80000000u" if E.kind == "int" else "false" }};
    return soft_number(negative, negate64_if(at_top, negative), {{ E.bits - 64 }});
{% endif %}
}

// |y| * 2^shift rounded down, modulo 2^64.
fn whole_part(y: Soft, shift: i32) -> Words {
    let exponent = y.exponent + shift;
    return shift_left64(shift_right64(y.digits, u32(max(-exponent, 0))), u32(max(exponent, 0)));
}

fn power_from_exact(y: Soft) -> Power {
    let is_number = y.kind == SOFT_NUMBER;
    let scale = power_of_two(clamp(y.exponent + 63, -70, 79)) * select(Real(1.0), Real(-1.0), y.negative);
    var value = split_scale(split_scale(split_of_words(y.digits), 0x1p-63), scale);
    if y.kind == SOFT_INFINITY {
        value = Split(select(POWER_REACH, -POWER_REACH, y.negative), 0.0);
    }
    let is_whole = !is_number || is_zero64(shift_left64(y.digits, u32(max(64 + y.exponent, 0))));
    let is_odd = is_number && is_whole && (whole_part(y, 0).x & 1u) != 0u;
    return Power(value, y.kind == SOFT_ZERO, y.kind == SOFT_NAN, y.negative, is_whole, is_odd);
}

{% if T.is_float %}
fn pow_bits(base_bits: Bits, exponent_bits: ExponentBits) -> Bits {
    let base = widen(to_real(base_bits));
  {% if E.is_float and E.arithmetic == T.arithmetic %}
    let power = power_from_real(b_decode(exponent_bits));
  {% else %}
    let power = power_from_exact(exact_exponent(exponent_bits));
  {% endif %}
    // Most powers in models are squares and cubes.
    if power.value.head == 2.0 && power.is_whole {
        return to_bits(narrow(wide_multiply(base, base)));
    }
    if power.value.head == 3.0 && power.is_whole {
        let mantissa = split_of(base.mantissa);
        let cube = split_value(split_multiply(mantissa, split_multiply(mantissa, mantissa)));
        let is_ordinary = is_finite(base.mantissa) && !is_zero(base.mantissa);
        return to_bits(narrow(scaled(select(base.mantissa, cube, is_ordinary), 3 * base.exponent)));
    }
    return to_bits(narrow(raised(base, power)));
}
{% else %}
fn pow_bits(base: Bits, exponent_bits: ExponentBits) -> Bits {
    let y = exact_exponent(exponent_bits);
    let power = power_from_exact(y);
    let size = int_abs(base);
    if power.is_zero || same(base, ONE_BITS) {
        return ONE_BITS;
    }
    if power.is_nan || (int_is_negative(base) && !power.is_whole) {
        return LOWEST_BITS;
    }
    if same(size, Bits()) {
        return select(Bits(), LOWEST_BITS, y.negative);
    }
    var result = select(Bits(), ONE_BITS, same(size, ONE_BITS));
    if !y.negative && !same(size, ONE_BITS) {
        result = {{ "truncated_power(size, y)" if E.is_float else "wrapped_power(size, whole_part(y, 0))" }};
    }
    return select(result, int_negate(result), int_is_negative(base) && power.is_odd);
}

// By squaring.
fn wrapped_power(base: Bits, exponent: Words) -> Bits {
    var result = ONE_BITS;
    var square = base;
    for (var left = exponent; !is_zero64(left); left = shift_right64(left, 1u)) {
        result = select(result, int_multiply(result, square), (left.x & 1u) != 0u);
        square = int_multiply(square, square);
    }
    return result;
}
{% endif %}
