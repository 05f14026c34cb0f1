#import lib/grid.wgsl
// Tells each element which group it is in, and each group where it starts. The sort was stable, so a
// group's head is its first occurrence.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= order_size() {
        return;
    }
    let group = heads_so_far_get(i) - 1u;
    group_of_set(order_get(i).x, vec2(group, 0u));
    if heads_get(i) == 1u {
        starts_set(group, i);
        firsts_set(group, order_get(i));
    }
    if i == order_size() - 1u {
        starts_set(group + 1u, i + 1u);
    }
}
