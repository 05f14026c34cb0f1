#import lib/grid.wgsl
// Each group ends where the next one starts.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let group = flat_thread(thread);
    if group < sizes_size() {
        sizes_set(group, vec2(starts_get(group + 1u) - starts_get(group), 0u));
    }
}
