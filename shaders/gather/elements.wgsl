#import common/indices.wgsl
struct Row {
    start: u32,
    first_index: u32,
}

// x's view has y's outer sizes and the data's strides, with 0 on the indexed axis.
fn locate(row: u32) -> Row { return Row(x_offset(x_indices(row)), row * params.columns); }

fn fetch(row: Row, column: u32) -> Item {
    let along = position(row.first_index + column, params.axis_size);
    return x_bits(select(row.start + column * params.step + along * params.axis_stride, 0u, along == NOWHERE));
}
