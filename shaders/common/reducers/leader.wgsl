{# Where the largest or smallest value is. The highest key wins, and among equal keys the highest rank. #}
#import lib/order.wgsl
{% set flip = "" if largest else " ^ ALL_BITS" %}
fn empty() -> Acc { return Acc(Bits(), 0u); }

// The {{ "last" if last else "first" }} position ranks highest. This function is its own inverse.
fn rank_of(k: u32) -> u32 { return {{ "k" if last else "LEADING_NAN - 1u - k" }}; }

const LEADING_NAN = 0xffffffffu;

{% if not T.is_float %}
fn key_of(bits: Bits) -> Bits { return order_key(bits){{ flip }}; }
{% elif T.bits == 64 %}
// -0 ties with +0, and a NaN is below every number.
fn key_of(bits: Bits) -> Bits {
    return select(order_key(select(bits, Bits(), same(bits, SIGN_BIT))){{ flip }}, Bits(), is_nan(bits));
}
{% else %}
// The signed size, moved up until the winning infinity is the highest key. So -0 ties with +0, and a NaN of
// either sign ends below every number.
fn key_of(bits: Bits) -> Bits {
    let sign = bitcast<u32>(bitcast<i32>(bits{{ " << 16u" if T.bits == 16 }}) >> 31u);
    return (ALL_BITS - INFINITY_BITS {{ "+" if largest else "-" }} (((bits & ~SIGN_BIT) ^ sign) - sign)) & ALL_BITS;
}
{% endif %}

// A leading NaN is never displaced.
fn unless_led_by_nan(acc: Acc, bits: Bits, k: u32) -> Acc {
{% if T.is_float %}
    let leads = (k == 0u) & is_nan(bits);
    return Acc(select(acc.key, ALL_BITS, leads), select(acc.rank, LEADING_NAN, leads));
{% else %}
    return acc;
{% endif %}
}

fn lift(bits: Bits, k: u32) -> Acc { return unless_led_by_nan(Acc(key_of(bits), rank_of(k)), bits, k); }

fn merge(a: Acc, b: Acc) -> Acc {
    let b_wins = below(a.key, b.key) | (same(a.key, b.key) & (a.rank < b.rank));
    return Acc(select(a.key, b.key, b_wins), select(a.rank, b.rank, b_wins));
}

// Within a vec4 the order of the positions is known, which halves the work.
fn lift_vec4(v4: x_Vec4, first: u32) -> Acc {
    let keys = array(key_of(v4[0]), key_of(v4[1]), key_of(v4[2]), key_of(v4[3]));
    let low = larger(keys[0], keys[1]);
    let high = larger(keys[2], keys[3]);
    let i = select(u32(displaces(keys[1], keys[0])), 2u + u32(displaces(keys[3], keys[2])), displaces(high, low));
    return unless_led_by_nan(Acc(larger(low, high), rank_of(first + i)), v4[0], first);
}

fn displaces(later: Bits, earlier: Bits) -> bool { return {{ "!below(later, earlier)" if last else "below(earlier, later)" }}; }
fn finish(acc: Acc, count: u32) -> vec2<u32> { return vec2(select(rank_of(acc.rank), 0u, acc.rank == LEADING_NAN), 0u); }

// The position that gets the one. A row led by a NaN has none.
alias Row = u32;
fn prepare(acc: Acc) -> Row { return select(rank_of(acc.rank), LEADING_NAN, acc.rank == LEADING_NAN); }
fn emit(winner: Row, bits: Bits, k: u32) -> Bits { return select(Bits(), ONE_BITS, k == winner); }
