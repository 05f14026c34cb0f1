#import common/indices.wgsl
// A row is one step of one sequence. Within the sequence's length, it comes from the mirrored step.
fn locate(row: u32) -> u32 {
    let time = row / params.time_stride % params.times;
    let length = index_up_to(row / params.batch_stride % params.batches, params.times);
    return select(row, row + (length - 1u - 2u * time) * params.time_stride, time < length) * params.columns;
}

fn fetch(start: u32, column: u32) -> Item { return x_bits{{ v4 }}(start + column); }
