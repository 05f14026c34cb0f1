#import contract/low_bit/weights.wgsl, lib/grid.wgsl
// MatMulNBits by the textbook: one thread for each output, and one weight at a time.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let row = i / params.N;
    let column = first_column_for(row) + i % params.N;
    var sum = 0.0;
    for (var k = 0u; k < params.K; k++) {
        sum += a_get(row_of_a(row) * params.K + k) * plain_weight(column, k);
    }
    y_set(i, sum{{ " + bias_get(column)" if has_bias }});
}
