#import lib/grid.wgsl
// Writes the batch, the class and the original index of each box that was kept.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i < kept_size() {
        let at = kept_get(i).x;
        let place = order_indices(at);
        y_set(3u * i, vec2(place[0], 0u));
        y_set(3u * i + 1u, vec2(place[1], 0u));
        y_set(3u * i + 2u, order_get(at));
    }
}
