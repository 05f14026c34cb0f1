// Rounding error grows with the length of a chain of additions, so a long walk goes in blocks.
const BLOCK = 64u;

fn walk(base: u32, stride: u32, first: u32, end: u32) -> Part {
    var total = nothing();
    for (var start = first; start < end; start += BLOCK * LANES) {
        let stop = min(start + BLOCK * LANES, end);
        var block = nothing();
        var k = start;
{% if batch > 1 %}
        // Several loads are sent off before any is waited for.
        for (; k + {{ batch - 1 }}u * LANES < stop; k += {{ batch }}u * LANES) {
  {% for i in range(batch) %}
            let item{{ i }} = load(base + (k + {{ i }}u * LANES) * stride, k + {{ i }}u * LANES);
  {% endfor %}
  {% for i in range(batch) %}
            block = join(block, item{{ i }});
  {% endfor %}
        }
{% endif %}
        for (; k < stop; k += LANES) {
            block = join(block, load(base + k * stride, k));
        }
        total = join(total, block);
    }
    return total;
}

var<workgroup> parts: array<Part, WORKGROUP>;

// Halves the team until its first lane holds the total, which every lane then reads.
fn tree_total(own: Part, local: u32, lane: u32) -> Part {
    var part = own;
    parts[local] = part;
    workgroupBarrier();
    for (var gap = LANES / 2u; gap > 0u; gap /= 2u) {
        if lane < gap {
            part = join(part, parts[local + gap * LANE_GAP]);
            parts[local] = part;
        }
        workgroupBarrier();
    }
    return parts[local - lane * LANE_GAP];
}

struct Subgroup {
    @builtin(subgroup_id) index: u32,
    @builtin(num_subgroups) count: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// Lanes swap registers within each subgroup, so the workgroup needs only one barrier.
fn subgroup_total(own: Acc, subgroup: Subgroup, width: u32) -> Acc {
    var acc = own;
    for (var mask = 1u; mask < min(width, WORKGROUP); mask *= 2u) {
        acc = merge(acc, Acc(
{% for field, _ in accumulator.fields %}
            subgroupShuffleXor(acc.{{ field }}, mask),
{% endfor %}
        ));
    }
    if subgroup.lane == 0u {
        parts[subgroup.index] = acc;
    }
    workgroupBarrier();
    var total = parts[0];
    for (var index = 1u; index < subgroup.count; index++) {
        total = merge(total, parts[index]);
    }
    return total;
}
