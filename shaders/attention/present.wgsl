// The cache after a step, as [batch, heads, keys, columns]: each sequence's past, then its new tokens, then zeros.
// The new tokens come as [batch, heads, tokens, columns], from `start` on.
struct Row {
    start: u32,
    part: u32,
}

const PAST = 0u;
const FRESH = 1u;
const UNUSED = 2u;

fn locate(row: u32) -> Row {
    let line = row / params.keys;
    let key = row % params.keys;
    let batch = line / params.heads;
    let kept = {{ "0u" if is_prompt else "lengths_bits(batch).x - params.tokens" }};
    let token = key - kept;
    let fresh = params.start + line * params.tokens + token;
    let part = select(select(UNUSED, FRESH, token < params.tokens), PAST, key < kept);
    return Row(select(fresh, line * params.capacity + key, key < kept) * params.columns, part);
}

fn fetch(row: Row, column: u32) -> Item {
    if row.part == PAST {
        return past_bits{{ v4 }}(row.start + column);
    }
    if row.part == FRESH {
        return fresh_bits{{ v4 }}(row.start + column);
    }
    return Item();
}
