#import lib/grid.wgsl
// Checks each sequence's length, so that no later pass can be led out of its buffers.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= lengths_size() {
        return;
    }
    if given_bits(i) > params.longest {
        bad_length_atomic_max(0u, ~i);
    }
    lengths_set(i, min(given_bits(i), params.longest));
}
