{# What the sort kernels share. An Item's key and index order it completely, so every sort is stable. #}
#import sort/keys.wgsl, lib/order.wgsl
// Padding has an index that no element has, so it follows even an element with the same key.
fn padding() -> Item { return Item(~Bits(), 0xffffffffu); }

fn precedes(a: Item, b: Item) -> bool { return below(a.key, b.key) | (same(a.key, b.key) & (a.index < b.index)); }

fn offset_in(row: u32, length: u32, k: u32) -> u32 {
    return (row / params.inner * length + k) * params.inner + row % params.inner;
}

// The row's candidate at this place, or padding.
fn candidate(row: u32, place: u32) -> Item {
{% if in_blocks %}
    let block = blocks_bits(offset_in(row, params.k, min(place >> params.block_shift, params.k - 1u))).x;
    let index = (block << params.block_shift) + (place & ((1u << params.block_shift) - 1u));
{% else %}
    let index = place;
{% endif %}
    let key = sort_key(x_bits(offset_in(row, params.length, min(index, params.length - 1u))));
    let exists = (place < params.candidates) & (index < params.length);
    return Item(select(padding().key, key, exists), select(padding().index, index, exists));
}

// A sorted run keeps only its first `params.kept` items.
fn emit(row: u32, run: u32, rank: u32, item: Item) {
{% if is_last %}
    let at = offset_in(row, params.k, rank);
    values_set_bits(at, x_bits(offset_in(row, params.length, item.index)));
    indices_set_bits(at, vec2(item.index, 0u));
{% else %}
    sorted[(row * params.runs + run) * params.kept + rank] = item;
{% endif %}
}
