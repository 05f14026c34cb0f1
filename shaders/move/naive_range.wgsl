#import lib/grid.wgsl, lib/naive_values.wgsl
// Range as a textbook has it: start + i * delta in WGSL's nearest type.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < y_size() {
        y_set(i, from_value(to_value(start_get(0u)) + Value(i) * to_value(delta_get(0u))));
    }
}
