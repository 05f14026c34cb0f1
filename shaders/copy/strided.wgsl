// Copies a strided view of x into a contiguous y, bit for bit.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < y_size() {
        y_set_bits(i, x_bits(x_offset(x_indices(i))));
    }
}
