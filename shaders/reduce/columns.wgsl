#import lib/grid.wgsl
{% if lanes == 1 %}
// {{ op }} with one thread for {{ "four neighbouring rows" if width == 4 else "each row" }}, walking the axis from end to end.
{% else %}
// {{ op }} along a strided axis. A workgroup is a tile: across it, threads read neighbouring rows'
// elements, which are neighbours in memory; down it, LANES threads share a row and merge as a tree.
{% endif %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const LANE_GAP = WORKGROUP / LANES;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let slot = flat_group(thread) * LANE_GAP + thread.local % LANE_GAP;
    let lane = thread.local / LANE_GAP;
    let stride = params.inner;
    let outer = slot / stride / params.chunks;
    let chunk = slot / stride % params.chunks;
    let row = outer * stride + slot % stride;
    let items = params.length;
    let base = outer * items * stride + slot % stride;
{% include "reduce/body.wgsl" %}
}
