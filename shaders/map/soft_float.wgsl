{# IEEE arithmetic on integers alone, so that it owes nothing to the driver's floats, nor needs float64. #}
#import map/words.wgsl, lib/int128.wgsl, lib/integer.wgsl, lib/order.wgsl
// digits * 2^exponent. Unless they are 0, the digits have their top bit set.
struct Soft {
    kind: u32,
    negative: bool,
    digits: Words,
    exponent: i32,
}

// The kinds, in order of size.
const SOFT_ZERO = 0u;
const SOFT_NUMBER = 1u;
const SOFT_INFINITY = 2u;
const SOFT_NAN = 3u;
const PRECISION = {{ T.fraction_bits + 1 }}u;
fn soft_special(kind: u32, negative: bool) -> Soft { return Soft(kind, negative, Words(), 0); }

fn soft_number(negative: bool, digits: Words, exponent: i32) -> Soft {
    let shift = leading_zeros64(digits);
    return Soft(select(SOFT_NUMBER, SOFT_ZERO, shift == 64u), negative, shift_left64(digits, shift), exponent - i32(shift));
}

// Reads a float that has `width` bits, `fraction_bits` of them after the point.
fn soft_decode(words: Words, width: u32, fraction_bits: u32) -> Soft {
    let top = (1u << (width - fraction_bits - 1u)) - 1u;
    let head = shift_right64(words, fraction_bits).x;
    let field = head & top;
    let fraction = words ^ shift_left64(Words(head, 0u), fraction_bits);
    let digits = fraction | shift_left64(Words(min(field, 1u), 0u), fraction_bits);
    var number = soft_number(head > top, digits, i32(max(field, 1u)) - i32(top / 2u + fraction_bits));
    number.kind = select(number.kind, select(SOFT_NAN, SOFT_INFINITY, is_zero64(fraction)), field == top);
    return number;
}

// Rounds to nearest even. A carry out of the fraction raises the exponent, up to infinity's.
fn soft_encode(x: Soft, width: u32, fraction_bits: u32) -> Words {
    let top = (1u << (width - fraction_bits - 1u)) - 1u;
    let field = x.exponent + 63 + i32(top / 2u);
    let quarters = shift_right_sticky(x.digits, 61u - fraction_bits + u32(max(1 - field, 0)));
    let rounded = shift_right64(add64(quarters, Words(1u + ((quarters.x >> 2u) & 1u), 0u)), 2u);
    var words = add64(rounded, shift_left64(Words(u32(max(field - 1, 0)), 0u), fraction_bits));
    words = select(words, shift_left64(Words(top, 0u), fraction_bits), field >= i32(top) || x.kind == SOFT_INFINITY);
    words = select(words, shift_left64(Words(2u * top + 1u, 0u), fraction_bits - 1u), x.kind == SOFT_NAN);
    return select(words, Words(), x.kind == SOFT_ZERO) | shift_left64(Words(u32(x.negative), 0u), width - 1u);
}

fn to_soft(bits: Bits) -> Soft { return soft_decode(to_words(bits), {{ T.bits }}u, {{ T.fraction_bits }}u); }
fn from_soft(x: Soft) -> Bits { return from_words(soft_encode(x, {{ T.bits }}u, {{ T.fraction_bits }}u)); }

fn soft_add(a: Soft, b: Soft) -> Soft {
    let opposed = a.negative != b.negative;
    if a.kind != b.kind {
        if a.kind > b.kind {
            return a;
        }
        return b;
    }
    if a.kind != SOFT_NUMBER {
        return soft_special(a.kind + u32(opposed && a.kind == SOFT_INFINITY), a.negative && b.negative);
    }
    // One bit is left free for the carry.
    let exponent = max(a.exponent, b.exponent) + 1;
    let x = shift_right_sticky(a.digits, u32(exponent - a.exponent));
    let y = shift_right_sticky(b.digits, u32(exponent - b.exponent));
    let b_leads = below64(x, y);
    let digits = negate64_if(add64(x, negate64_if(y, opposed)), opposed && b_leads);
    return soft_number(select(a.negative, b.negative, b_leads) && !is_zero64(digits), digits, exponent);
}

// What a product is, where a factor is a zero, an infinity or a NaN.
fn product_kind(a: u32, b: u32) -> u32 {
    let high = max(a, b);
    return select(high, select(SOFT_ZERO, SOFT_NAN, high >= SOFT_INFINITY), min(a, b) == SOFT_ZERO);
}

fn soft_multiply(a: Soft, b: Soft) -> Soft {
    let negative = a.negative != b.negative;
    if a.kind != SOFT_NUMBER || b.kind != SOFT_NUMBER {
        return soft_special(product_kind(a.kind, b.kind), negative);
    }
{% if T.bits == 64 %}
    let outer = Int128(full_product(a.digits.x, b.digits.x), full_product(a.digits.y, b.digits.y));
    let first = Int128(0u, full_product(a.digits.x, b.digits.y), 0u);
    let product = add128(add128(outer, first), Int128(0u, full_product(a.digits.y, b.digits.x), 0u));
    let digits = product.zw | Words(u32(!is_zero64(product.xy)), 0u);
{% else %}
    let digits = full_product(a.digits.y, b.digits.y);
{% endif %}
    return soft_number(negative, digits, a.exponent + b.exponent + 64);
}

fn soft_divide(a: Soft, b: Soft) -> Soft {
    let negative = a.negative != b.negative;
    if a.kind != SOFT_NUMBER || b.kind != SOFT_NUMBER {
        let inverse_kind = select(SOFT_INFINITY - b.kind, SOFT_NAN, b.kind == SOFT_NAN);
        return soft_special(product_kind(a.kind, inverse_kind), negative);
    }
    // The uniform zero keeps the loop rolled. Few operands come here, and the others must jump over it.
    let steps = PRECISION + 3u + params.opaque_zero;
    let division = long_division(shift_right64(a.digits, 1u), shift_right64(b.digits, 1u), steps);
    let digits = division.quotient | Words(u32(!is_zero64(division.remainder)), 0u);
    return soft_number(negative, digits, a.exponent - b.exponent - i32(PRECISION + 2u));
}

// a - trunc(a / b) * b, which is always exact.
fn soft_remainder(a: Soft, b: Soft) -> Soft {
    if a.kind >= SOFT_INFINITY || b.kind == SOFT_ZERO || b.kind == SOFT_NAN {
        return soft_special(SOFT_NAN, false);
    }
    if a.kind == SOFT_ZERO || b.kind == SOFT_INFINITY || a.exponent < b.exponent {
        return a;
    }
    let steps = u32(a.exponent - b.exponent) + 1u;
    let division = long_division(shift_right64(a.digits, 1u), shift_right64(b.digits, 1u), steps);
    return soft_number(a.negative, division.remainder, b.exponent + 1);
}

// Two bits of x give one of the root.
fn soft_root(x: Soft) -> Soft {
    if x.kind != SOFT_NUMBER || x.negative {
        return soft_special(select(x.kind, SOFT_NAN, x.negative && x.kind != SOFT_ZERO), x.negative);
    }
    var pending = shift_right64(x.digits, u32(x.exponent & 1));
    var root = Words();
    var remainder = Words();
    for (var step = 0u; step < PRECISION + 2u; step++) {
        remainder = shift_left64(remainder, 2u) | shift_right64(pending, 62u);
        pending = shift_left64(pending, 2u);
        let trial = shift_left64(root, 2u) | ONE64;
        let fits = !below64(remainder, trial);
        remainder = select(remainder, subtract64(remainder, trial), fits);
        root = shift_left64(root, 1u) | Words(u32(fits), 0u);
    }
    let digits = root | Words(u32(!is_zero64(remainder)), 0u);
    return soft_number(false, digits, ((x.exponent + 1) >> 1u) + 30 - i32(PRECISION));
}
