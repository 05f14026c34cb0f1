// A contraction as a textbook has it: one thread for each output, adding products one by one.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.outputs {
        return;
    }
    let base = batch_offsets(i);
    var sum = Value(0);
    for (var k = 0u; k < params.terms; k++) {
        let at = base + sum_offsets(k);
        sum += to_value(a_get(at.x)) * to_value(b_get(at.y));
    }
    y_set(i, from_value(sum));
}
