#import lib/grid.wgsl, lib/order.wgsl
// Each output is the element that claimed it, bit for bit, or else zero.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let claim = claims_get(i);
    if claim == 0u {
        y_set_bits(i, Bits());
    } else {
        y_set_bits(i, x_bits(claim - 1u));
    }
}
