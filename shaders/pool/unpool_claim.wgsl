#import lib/grid.wgsl
// Each element claims the place that its index names. The last one wins, as on the CPU.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= indices_size() {
        return;
    }
    let index = indices_bits(i);
    if index.y == 0u && index.x < claims_size() {
{% if naive %}
        claims_atomic_store(index.x, i + 1u);  // the textbook lets duplicates race
{% else %}
        claims_atomic_max(index.x, i + 1u);
{% endif %}
    } else {
        bad_index_atomic_max(0u, ~i);
    }
}
