#import lib/grid.wgsl
// Copies the present piece {{ "into" if is_output else "out of" }} a whole tensor, which is viewed as batch x heads x tokens x size.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < piece_size() {
        let start = corner_get(0u) * params.head_stride + corner_get(1u) * params.row_stride;
        let at = whole_offset(whole_indices(start + i));
        {{ "whole_set_bits(at, piece_bits(i))" if is_output else "piece_set_bits(i, whole_bits(at))" }};
    }
}
