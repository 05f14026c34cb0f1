#import lib/grid.wgsl, lib/real.wgsl
// Copies a state between the caller's dtype and layout and the working ones. Both views are [directions, batch, units].
// A sequence of no steps has a state of zeros.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < y_size() {
        let place = y_indices(i);
        y_set_at(place, select(x_get_at(place), Real(), lengths_get(place[1]) == 0u));
    }
}
