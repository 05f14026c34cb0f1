{#
  An integer to a float power. The result may have 63 bits, which no float holds, so it is computed in fixed point.
  Multiplying by 1 + 2^-k is a shift and an addition, and adds a known amount to the logarithm (Briggs's method).
#}
#import map/soft_float.wgsl, map/words.wgsl, lib/constants.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
// An Int128 with POINT bits after the point.
alias Fixed = Int128;
const POINT = 112u;
const FIXED_ONE = Fixed(0u, 0u, 0u, 0x10000u);
const FIXED_STEPS = 108u;

fn shift_right128(a: Int128, count: u32) -> Int128 {
    let carried = select(shift_left64(a.zw, 64u - count), shift_right64(a.zw, count - 64u), count >= 64u);
    return Int128(shift_right64(a.xy, count) | carried, shift_right64(a.zw, count));
}

fn subtract128(a: Int128, b: Int128) -> Int128 { return add128(a, negate128(b)); }

// ln(1 + 2^-k). Past the table, that is 2^-k to the last bit.
fn log_step(k: u32) -> Fixed {
    if k >= 56u {
        return shift_right128(FIXED_ONE, k);
    }
    let at = 4u * k;
    return Fixed(LOG_STEP_WORDS[at + 3u], LOG_STEP_WORDS[at + 2u], LOG_STEP_WORDS[at + 1u], LOG_STEP_WORDS[at]);
}

// Scales x to below 1, and takes the steps that bring it up to 1.
fn fixed_log(x: Words) -> Fixed {
    let spare = leading_zeros64(x);
    var value = shift_right128(Int128(Words(), shift_left64(x, spare)), 128u - POINT);
    var logarithm = Fixed();
    for (var bit = spare; bit < 64u; bit++) {
        logarithm = add128(logarithm, log_step(0u));
    }
    for (var k = 1u; k <= FIXED_STEPS; k++) {
        let raised_value = add128(value, shift_right128(value, k));
        if !below128(FIXED_ONE, raised_value) {
            value = raised_value;
            logarithm = subtract128(logarithm, log_step(k));
        }
    }
    return logarithm;
}

// e^x rounded down, or LOWEST_BITS if that does not fit.
fn truncated_exp(x: Fixed) -> Bits {
    // The nudge of 2^-94 outweighs all rounding, so that a whole result is never missed from below.
    var left = add128(x, shift_right128(FIXED_ONE, 94u));
    var doublings = 0u;
    for (; !below128(left, log_step(0u)); doublings++) {
        if doublings == {{ T.bits - 2 }}u {
            return LOWEST_BITS;
        }
        left = subtract128(left, log_step(0u));
    }
    var value = FIXED_ONE;
    for (var k = 1u; k <= FIXED_STEPS; k++) {
        if !below128(left, log_step(k)) {
            left = subtract128(left, log_step(k));
            value = add128(value, shift_right128(value, k));
        }
    }
    return from_words(shift_right128(value, POINT - doublings).xy);
}

// For a base of 2 or more, and an exponent above zero.
fn truncated_power(base: Bits, y: Soft) -> Bits {
    if y.kind == SOFT_INFINITY || y.exponent > -58 {
        return LOWEST_BITS;
    }
    // The exponent is below 64, so 58 bits after the point fit. One that has more gives a power below 2.
    var logarithm = fixed_log(to_words(base));
    for (var bit = 0u; bit < 6u; bit++) {
        logarithm = add128(logarithm, logarithm);
    }
    let digits = whole_part(y, 58);
    var product = Fixed();
    for (var bit = 0u; bit < 64u; bit++) {
        let term = select(Fixed(), logarithm, (shift_right64(digits, bit).x & 1u) != 0u);
        product = shift_right128(add128(product, term), 1u);
    }
    return truncated_exp(product);
}
