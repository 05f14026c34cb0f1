#import lib/grid.wgsl
// Joins neighbouring ranks in a row into one 64-bit key, which sorts as the pair does.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < keys_size() {
        let place = keys_indices(i);
        let first = ranks_get_at(ranks_Indices(place[0], 2u * place[1]));
        let second = ranks_get_at(ranks_Indices(place[0], min(2u * place[1] + 1u, ranks_shape(1u) - 1u)));
        keys_set(i, vec2(second.x, first.x));
    }
}
