{# Which keys a query may see, and what is added to their scores. #}
#import lib/real.wgsl
struct Query {
    batch: u32,
    head: u32,
    position: u32,
    base: u32,  // of its row of scores
    // It sees the keys from `first` up to, but not including, `end`.
    first: i32,
    end: i32,
}

fn query_at(own_row: u32) -> Query {
    let row = {{ "corner_get(0u) * params.group * params.queries + corner_get(1u) + " if in_pieces }}own_row;
    let head = row / params.queries;
    return query_of(head / params.heads, head % params.heads, row % params.queries, own_row * params.keys);
}

fn query_of(batch: u32, head: u32, position: u32, base: u32) -> Query {
{% if has_lengths %}
    let stored = lengths_bits(batch);
    let length = i32(select(select(FAR, 0u, stored.y >= 0x80000000u), min(stored.x, FAR), stored.y == 0u));
    let own_key = i32(position) + length - i32(params.queries);
{% else %}
    let length = i32(FAR);
    let own_key = i32(position + params.past);
{% endif %}
    let first = select(0, own_key - params.left, params.left >= 0);
    let end = select(length, min(length, own_key + params.right + 1), params.right >= 0);
    return Query(batch, head, position, base, first, min(end, i32(params.masked_keys)));
}

const FAR = {{ far }}u;
fn is_minus_infinity(x: Real) -> bool { return high_word(x) == high_word(infinity(0x80000000u)) && low_word(x) == 0u; }

fn bias_of(query: Query, key: u32) -> Real {
    var bias = Real();
{% if mask %}
    if key < params.masked_keys {
        let entry = mask_get_at(mask_Indices(query.batch, query.head, query.position, key));
        bias = {{ "select(infinity(0x80000000u), Real(), entry != 0u)" if mask == "bool" else "entry" }};
    }
{% endif %}
    if i32(key) < query.first || i32(key) >= query.end {
        return select(not_a_number(), infinity(0x80000000u), is_finite(bias) | is_minus_infinity(bias));
    }
    return bias;
}
