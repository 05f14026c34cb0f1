#import lib/grid.wgsl
{% from "common/teams.wgsl" import team_main %}
// {{ op }} along contiguous rows. A team of LANES threads shares a row, or a chunk of one: neighbouring
// threads read neighbouring {{ "vec4s" if width == 4 else "elements" }}, and then merge what they found.

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const LANE_GAP = 1u;

{{ team_main(shuffles) }}
    let slot = flat_group(thread) * (WORKGROUP / LANES) + thread.local / LANES;
    let lane = thread.local % LANES;
    let row = slot / params.chunks;
    let chunk = slot % params.chunks;
{% if ragged %}
    // A row may start and end within a vec4.
    let start = row * params.elements;
    lead = (4u - start % 4u) % 4u;
    let items = (params.elements - lead) / 4u;
    let base = (start + lead) / 4u;
{% else %}
    let items = params.length;
    let base = row * items;
{% endif %}
    let stride = 1u;
{% include "reduce/body.wgsl" %}
}
