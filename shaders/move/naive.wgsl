#import lib/grid.wgsl, lib/naive_values.wgsl, lib/order.wgsl
// A move as a textbook has it: a thread for each element, which passes through a variable of WGSL's nearest type.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < params.count {
        let value = to_value(y_decode(fetch(locate(i / params.columns), i % params.columns)));
        y_set(i, from_value(value));
    }
}

alias Item = Bits;
