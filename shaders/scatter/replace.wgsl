#import lib/grid.wgsl
// Each element is copied from the update that claimed its slot, or else from the data.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.items {
        return;
    }
    let claim = claims_get(i / params.width);
{% set v4 = "4" if width == 4 else "" %}
    if claim == 0u {
        y_set_bits{{ v4 }}(i, data_bits{{ v4 }}(i));
    } else {
        y_set_bits{{ v4 }}(i, updates_bits{{ v4 }}((claim - 1u) * params.width + i % params.width));
    }
}
