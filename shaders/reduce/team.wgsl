// Rounding error grows with the length of a chain of additions, so a long walk goes in blocks.
const BLOCK = 64u;

{% for manner in ("", "_plainly") %}
fn walk{{ manner }}(base: u32, stride: u32, first: u32, end: u32) -> Part {
    var total = nothing();
    for (var start = first; start < end; start += BLOCK * LANES) {
        let stop = min(start + BLOCK * LANES, end);
        var block = nothing();
        var k = start;
{% if batch > 1 %}
        // Several loads are sent off before any is waited for.
        for (; k + {{ batch - 1 }}u * LANES < stop; k += {{ batch }}u * LANES) {
  {% for i in range(batch) %}
            let item{{ i }} = load{{ manner }}(base + (k + {{ i }}u * LANES) * stride, k + {{ i }}u * LANES);
  {% endfor %}
  {% for i in range(batch) %}
            block = join(block, item{{ i }});
  {% endfor %}
        }
{% endif %}
        for (; k < stop; k += LANES) {
            block = join(block, load{{ manner }}(base + k * stride, k));
        }
        total = join(total, block);
    }
    return total;
}

{% endfor %}
fn walk_plainly_first(base: u32, stride: u32, first: u32, end: u32) -> Part {
    let total = walk_plainly(base, stride, first, end);
    if all_were_plain() {
        return total;
    }
    return walk(base, stride, first, end);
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

// Lanes swap registers within each subgroup, so the workgroup needs only one barrier.
fn subgroup_total(own: Acc, local: u32, width: u32) -> Acc {
    let together = min(width, LANES);
    var acc = own;
    for (var mask = 1u; mask < together; mask *= 2u) {
        acc = merge(acc, Acc(
{% for field, _ in accumulator.fields %}
            subgroupShuffleXor(acc.{{ field }}, mask),
{% endfor %}
        ));
    }
    if local % together == 0u {
        parts[local / together] = acc;
    }
    workgroupBarrier();
    let first = (local - local % LANES) / together;
    var total = parts[first];
    for (var i = 1u; i < LANES / together; i++) {
        total = merge(total, parts[first + i]);
    }
    return total;
}

var<workgroup> ready_rows: array<Row, WORKGROUP / LANES>;

// Short rows lie close together, so the workgroup writes them all as one run, neighbours by neighbours.
fn emit_together(total: Acc, group: u32, local: u32) {
    if local % LANES == 0u {
        ready_rows[local / LANES] = prepare(total);
    }
    workgroupBarrier();
    let first = min(group * (WORKGROUP / LANES), params.slots);
    let count = min(WORKGROUP / LANES, params.slots - first) * params.length;
    let stride = vec2(WORKGROUP / params.length, WORKGROUP % params.length);
    var place = vec2(local / params.length, local % params.length);  // the row, and the position in it
    for (var i = local; i < count; i += WORKGROUP) {
        emit_item(ready_rows[place.x], first * params.length + i, place.y);
        place += stride;
        place = select(place, vec2(place.x + 1u, place.y - params.length), place.y >= params.length);
    }
}
