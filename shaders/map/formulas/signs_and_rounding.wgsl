{# On bits: floor(-1e-40) is -1, which a driver that flushes cannot know. #}
#import map/words.wgsl, lib/integer.wgsl, lib/order.wgsl
{% if T.is_float %}
fn negate(x: Bits) -> Bits { return x ^ SIGN_BIT; }
fn absolute(x: Bits) -> Bits { return x & ~SIGN_BIT; }
fn signum(x: Bits) -> Bits { return select(select(ONE_BITS | (x & SIGN_BIT), x, is_nan(x)), Bits(), is_nothing(x)); }
{% set one = T.one_bits %}
const HALF_BITS = {{ (one - 2 ** T.fraction_bits) | bits(T) }};

// The bit of x that is worth 1, for an x of at least 1 in size. The last bit, if that is worth more.
fn unit_bit(x: Bits) -> Bits {
    let field = shift_right64(to_words(absolute(x)), {{ T.fraction_bits }}u).x;
    let whole_field = {{ one // 2 ** T.fraction_bits + T.fraction_bits }}u;
    return from_words(shift_left64(ONE64, whole_field - min(field, whole_field)));
}

fn fraction_mask(x: Bits) -> Bits { return int_add(unit_bit(x), ALL_BITS) & ALL_BITS; }

// Adds `nudge` to the bits and clears those after the point. Below 1 in size, `to_one` decides.
fn to_whole(x: Bits, nudge: Bits, to_one: bool) -> Bits {
    let small = (x & SIGN_BIT) | select(Bits(), ONE_BITS, to_one);
    return select(int_add(x, nudge) & ~fraction_mask(x), small, below(absolute(x), ONE_BITS));
}

fn round_down(x: Bits) -> Bits {
    let grows = below(SIGN_BIT, x);
    return to_whole(x, select(Bits(), fraction_mask(x), grows), grows);
}

fn round_up(x: Bits) -> Bits { return negate(round_down(negate(x))); }

fn round_to_even(x: Bits) -> Bits {
    let odd = select(ONE64, Words(), same(x & unit_bit(x), Bits()));
    let nudge = shift_right64(add64(to_words(fraction_mask(x)), odd), 1u);
    return to_whole(x, from_words(nudge), below(HALF_BITS, absolute(x)));
}
{% else %}
fn negate(x: Bits) -> Bits { return int_negate(x); }
fn absolute(x: Bits) -> Bits { return int_abs(x); }
fn signum(x: Bits) -> Bits { return select(select(ONE_BITS, ALL_BITS, int_is_negative(x)), Bits(), is_nothing(x)); }
{% endif %}
