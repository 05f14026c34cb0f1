#import common/boxes/common.wgsl, lib/grid.wgsl
// Merges the pieces of each box in order, a run of them to a thread.

const WORKGROUP = {{ workgroup }}u;
const RUN = {{ run }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let item = flat_thread(thread);
    if item >= params.items {
        return;
    }
    let runs = (params.pieces + RUN - 1u) / RUN;
    let output = item / runs;
    let first = item % runs * RUN;
    var total = empty();
    for (var piece = first; piece < min(first + RUN, params.pieces); piece++) {
        total = merge(total, partials[output * params.pieces + piece], true);
    }
{% if split %}
    merged[item] = total;
{% else %}
    finish(output, locate(output), total);
{% endif %}
}
