#import lib/grid.wgsl
// One thread copies and scales each row, and notes the exponent that it took out.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < exponents_size() {
        exponents_set(i, load_row(i / params.size, i % params.size));
    }
}
