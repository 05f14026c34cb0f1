#import lib/grid.wgsl
// Zeroes the counters that a later pass adds to.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
{% for name in names %}
    if i < {{ name }}_size() {
        {{ name }}_set(i, 0u);
    }
{% endfor %}
}
