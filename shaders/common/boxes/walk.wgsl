#import common/boxes/common.wgsl, lib/grid.wgsl
// Each output folds a box of input elements. `locate` finds the box, and one thread walks it, an axis to a loop.
{% if split %}
// These boxes are too large for one thread, so each takes a piece, and a later pass merges the pieces.
{% endif %}

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let item = flat_thread(thread);
    if item >= params.items {
        return;
    }
{% if split %}
    let box = locate(item / params.pieces);
    var piece = item % params.pieces;
    var first = Counts();
    var end = Counts();
  {% for axis in range(rank - 1, -1, -1) %}
    first[{{ axis }}] = piece % pieces_per_axis_at({{ axis }}u) * spans_at({{ axis }}u);
    end[{{ axis }}] = min(first[{{ axis }}] + spans_at({{ axis }}u), box.counts[{{ axis }}]);
    piece /= pieces_per_axis_at({{ axis }}u);
  {% endfor %}
{% else %}
    let box = locate(item);
    let first = Counts();
    let end = box.counts;
{% endif %}
    var total = walk(box, first, end, false);
{% if retries %}
    if is_doubtful(total) {
        total = walk(box, first, end, true);
    }
{% endif %}
{% if split %}
    merged[item] = total;
{% else %}
    finish(item, box, total);
{% endif %}
}

// Each axis has its own total, so rounding errors grow with the box's sides and not with its volume.
fn walk(box: Box, first: Counts, end: Counts, careful: bool) -> Acc {
    let at0 = box.base;
{% for axis in range(rank) %}
  {% filter indent(4 * axis, true) %}
    var total{{ axis }} = empty();
    for (var tap{{ axis }} = first[{{ axis }}]; tap{{ axis }} < end[{{ axis }}]; tap{{ axis }}++) {
        let step{{ axis }} = tap_offset(box, {{ axis }}u, tap{{ axis }});
    {% if gaps %}
        if step{{ axis }} >= FILLED {
            continue;
        }
    {% endif %}
        let at{{ axis + 1 }} = at{{ axis }} + step{{ axis }};
  {% endfilter %}
{% endfor %}
{{ "    " * rank }}    let total{{ rank }} = element(at{{ rank }}, careful);
{% for axis in range(rank - 1, -1, -1) %}
  {% filter indent(4 * axis, true) %}
    {% if weighted %}
        let part = weigh(tap_weight(box, {{ axis }}u, tap{{ axis }}), total{{ axis + 1 }}, careful);
        total{{ axis }} = merge(total{{ axis }}, part, careful);
    {% else %}
        total{{ axis }} = merge(total{{ axis }}, total{{ axis + 1 }}, careful);
    {% endif %}
    }
  {% endfilter %}
{% endfor %}
    return total0;
}
