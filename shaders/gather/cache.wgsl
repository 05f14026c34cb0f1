#import common/indices.wgsl, lib/int128.wgsl
// The cache is [lines, capacity, columns], and the update [lines, length, columns]. Each row is read from one of them.
struct Row {
    start: u32,
    is_updated: bool,
}

fn locate(row: u32) -> Row {
    let line = row / params.capacity;
    let step = (row % params.capacity + params.capacity - write_index(line / params.lines_per_batch)) % params.capacity;
    let is_updated = step < params.length;
    return Row(select(row, line * params.length + step, is_updated) * params.columns, is_updated);
}

fn fetch(row: Row, column: u32) -> Item {
    if row.is_updated {
        return update_bits{{ v4 }}(row.start + column);
    }
    return x_bits{{ v4 }}(row.start + column);
}

{% if circular %}
// The index modulo the capacity, rounded down.
fn write_index(batch: u32) -> u32 {
    let index = indices_bits(batch);
    let negative = index.y >= 0x80000000u;
    let size = select(index, ~index, negative);
    var rest = size.x % params.capacity;
    if size.y != 0u {
        rest = size.x - divide128(Int128(size, 0u, 0u), params.capacity).x * params.capacity;
    }
    return select(rest, params.capacity - 1u - rest, negative);
}
{% else %}
fn write_index(batch: u32) -> u32 { return index_up_to(batch, params.capacity - params.length); }
{% endif %}
