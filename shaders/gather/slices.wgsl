#import common/indices.wgsl
// The data is [blocks, slots, columns]. A row of y is the slot that a tuple of indices names in its block.
fn locate(row: u32) -> u32 {
    let slot = tuple_position(row % params.tuples);
    return select((row / params.rows_per_block * params.slots + slot) * params.columns, 0u, slot == NOWHERE);
}

fn fetch(start: u32, column: u32) -> Item { return x_bits{{ v4 }}(start + column); }
