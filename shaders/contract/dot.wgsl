#import contract/numbers.wgsl, contract/range.wgsl, lib/grid.wgsl
// Each output is a dot product, shared by LANES threads that then add up their parts as a tree.
{% if vec4s %}
// A Number is four {{ "outputs" if "y" in vec4s else "terms" }} that lie side by side, so that each load is a whole vec4.
{% endif %}
{% if replays %}
// This pass has an unbounded exponent. It only runs if the fast pass saw a tiny or a huge operand.
{% endif %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;
const TEAMS = WORKGROUP / LANES;
const LANE_GAP = {{ "1u" if lanes_adjacent else "TEAMS" }};

var<workgroup> parts: array<Number, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
{% if replays %}
    let flags = seen_get(0u);
    if flags == 0u {
        return;
    }
{% endif %}
    let lane = thread.local / LANE_GAP % LANES;
    let team = thread.local {{ "/ LANES" if lanes_adjacent else "% TEAMS" }};
    for (var iteration = 0u; iteration < params.iterations; iteration++) {
        let slot = (flat_group(thread) * params.iterations + iteration) * TEAMS + team;
        let split = slot / params.outputs;
        let origin = origin_of(slot % params.outputs);
        let live = split < params.splits{{ " && !is_sound(y_get(slot), flags)" if keeps_sound }};
        let end = select(0u, min((split + 1u) * params.span, params.K), live);

        var sum = Number();
        var k = split * params.span + lane;
{% if unroll > 1 %}
        // Several loads are on their way at once.
        for (; k + {{ unroll - 1 }}u * LANES < end; k += {{ unroll }}u * LANES) {
  {% for i in range(unroll) %}
            sum = add(sum, product(origin, k + {{ i }}u * LANES));
  {% endfor %}
        }
{% endif %}
        for (; k < end; k += LANES) {
            sum = add(sum, product(origin, k));
        }
{% if lanes > 1 %}
        for (var gap = LANES / 2u; gap > 0u; gap /= 2u) {
            if lane >= gap && lane < 2u * gap {
                parts[thread.local] = sum;
            }
            workgroupBarrier();
            if lane < gap {
                sum = add(sum, parts[thread.local + gap * LANE_GAP]);
            }
        }
        workgroupBarrier();
  {% if keeps_sound %}
        storageBarrier();  // every lane has read the output that the first now replaces
  {% endif %}
{% endif %}
        if live && lane == 0u {
            store(slot, origin, sum);
        }
    }
{% if watches %}
    report_range();
{% endif %}
}
