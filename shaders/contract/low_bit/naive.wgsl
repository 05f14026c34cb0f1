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
    let column = i % params.N;
    var sum = 0.0;
    for (var k = 0u; k < params.K; k++) {
        let weight = (f32(code_of(column, k)) - zero_of(column, k / BLOCK)) * scale_of(column, k / BLOCK);
        sum += a_get(row * params.K + k) * weight;
    }
    y_set(i, sum{{ " + bias_get(column)" if has_bias }});
}
