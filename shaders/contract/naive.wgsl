#import contract/numbers.wgsl, lib/grid.wgsl
// A contraction as a textbook has it: one thread for each output, adding products one by one.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.outputs {
        return;
    }
    let origin = origin_of(i);
    var sum = Number(0);
    for (var k = 0u; k < params.K; k++) {
        sum += product(origin, k);
    }
    store(i, origin, sum);
}
