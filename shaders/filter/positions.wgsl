#import lib/grid.wgsl
// Writes the indices of each marked element. Its place is the number of marks in earlier words and lower bits.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i / 32u >= masks_size() {
        return;
    }
    let mask = masks_get(i / 32u);
    let bit = 1u << (i % 32u);
    if (mask & bit) != 0u {
        let place = earlier_get(i / 32u) + countOneBits(mask & (bit - 1u));
        var indices = masks_indices(i);
        for (var axis = 0u; axis < masks_rank; axis++) {
            y_set_at(y_Indices(axis, place), vec2(indices[axis], 0u));
        }
    }
}
