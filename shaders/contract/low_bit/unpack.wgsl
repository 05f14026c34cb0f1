#import contract/low_bit/weights.wgsl, lib/grid.wgsl
// Writes each weight as a float32, with a row for each column of the product.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < values_size() {
        values_set(i, weight_of(i / params.terms, i % params.terms));
    }
}
