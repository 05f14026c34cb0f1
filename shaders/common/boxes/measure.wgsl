#import common/boxes/common.wgsl, lib/grid.wgsl
// Finds the longest side of any box on each axis, so that the host can cut the boxes into pieces.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let output = flat_thread(thread);
    if output < params.items {
        let box = locate(output);
{% for axis in range(rank) %}
        longest{{ axis }}_atomic_max(0u, box.counts[{{ axis }}]);
{% endfor %}
    }
}
