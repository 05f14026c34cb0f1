{# Where the largest or smallest value is. #}
{% set flip = "" if largest else " ^ ALL_BITS" %}
{% set invert = "" if last else "~" %}
fn empty() -> Acc { return Acc(Bits(), 0u); }

// The highest key wins, and among equal keys the highest rank: the {{ "last" if last else "first" }} position.
fn lift(bits: Bits, k: u32) -> Acc {
{% if T.is_float %}
    let number = order_key(select(bits, Bits(), same(bits, SIGN_BIT))){{ flip }};  // -0 ties with +0
    // A leading NaN is never displaced, and a later one never displaces the leader.
    let nan = select(Bits(), ALL_BITS, k == 0u);
    return Acc(select(number, nan, is_nan(bits)), {{ invert }}k);
{% else %}
    return Acc(order_key(bits){{ flip }}, {{ invert }}k);
{% endif %}
}

fn merge(a: Acc, b: Acc) -> Acc {
    let b_wins = below(a.key, b.key) | (same(a.key, b.key) & (a.rank < b.rank));
    return Acc(select(a.key, b.key, b_wins), select(a.rank, b.rank, b_wins));
}

fn finish(acc: Acc, count: u32) -> vec2<u32> { return vec2({{ invert }}acc.rank, 0u); }

// The position that gets the one. A row led by a NaN has none.
alias Row = u32;
fn prepare(acc: Acc) -> Row { return select({{ invert }}acc.rank, 0xffffffffu, same(acc.key, ALL_BITS)); }
fn emit(winner: Row, bits: Bits, k: u32) -> Bits { return select(Bits(), ONE_BITS, k == winner); }
