#import lib/grid.wgsl, lib/naive_values.wgsl
// The textbook rank sort: each element counts those that come before it, with plain compares.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= x_size() {
        return;
    }
    let place = x_indices(i);
    let own = to_value(x_get(i));
    var rank = 0u;
    for (var k = 0u; k < x_shape(1u); k++) {
        let other = to_value(x_get_at(x_Indices(place[0], k, place[2])));
        if other {{ ">" if largest else "<" }} own || (other == own && k < place[1]) {
            rank++;
        }
    }
    if rank < values_shape(1u) {
        let at = values_offset(values_Indices(place[0], rank, place[2]));
        values_set(at, from_value(own));
        indices_set(at, vec2(place[1], 0u));
    }
}
