#import common/indices.wgsl, scatter/destination.wgsl, lib/grid.wgsl, lib/naive_values.wgsl
// {{ op }} as a textbook has it: a thread reads an element, changes it and writes it back.
// Two updates of one element race, and one of them is lost.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= updates_size() {
        return;
    }
    let slot = destination(i / params.width);
    if slot != NOWHERE {
        let at = slot * params.width + i % params.width;
        let update = to_value(updates_get(i));
{% if reduction != "none" %}
        let old = to_value(y_get(at));
{% endif %}
        y_set(at, from_value({{ {
            "none": "update",
            "add": "old + update",
            "mul": "old * update",
            "max": "max(old, update)",
            "min": "min(old, update)",
        }[reduction] }}));
    }
}
