// {{ op }} along contiguous rows. A team of LANES threads shares a row, or a chunk of one: neighbouring
// threads read neighbouring {{ "vec4s" if width == 4 else "elements" }}, and then merge what they found.

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const LANE_GAP = 1u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread{{ ", subgroup: Subgroup, @builtin(subgroup_size) subgroup_width: u32" if subgroups }}) {
    let slot = flat_group(thread) * (WORKGROUP / LANES) + thread.local / LANES;
    let lane = thread.local % LANES;
    let row = slot / params.chunks;
    let chunk = slot % params.chunks;
    let base = row * params.length;
    let stride = 1u;
{% include "reduce/body.wgsl" %}
}
