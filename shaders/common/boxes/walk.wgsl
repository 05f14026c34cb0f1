#import common/boxes/common.wgsl, lib/grid.wgsl
// Each output folds a box of input elements. `locate` finds the box, and one thread walks it, an axis to a loop.
{% if split %}
// These boxes are too large for one thread, so each takes a piece, and a later pass merges the pieces.
{% endif %}
{% if planes > 1 %}
// Every plane has the same boxes, so a thread walks PLANES of them together.
{% endif %}
{% macro each(expression) %}Accs({% for plane in range(planes) %}{{ expression | replace("#", plane) }}{{ ", " if not loop.last }}{% endfor %}){% endmacro %}

const WORKGROUP = {{ workgroup }}u;
const PLANES = {{ planes }}u;
alias Accs = array<Acc, PLANES>;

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
    let output = {{ "item + item / y_stride(0u) * (PLANES - 1u) * y_stride(0u)" if planes > 1 else "item" }};
    let box = locate(output);
    let first = Counts();
    let end = box.counts;
{% endif %}
    let last = {{ "min(y_shape(0u) - 1u - item / y_stride(0u) * PLANES, PLANES - 1u)" if planes > 1 else "0u" }};  // of this thread's planes
    let totals = walk(box, first, end, last, false);
{% if retries %}
    if {% for plane in range(planes) %}is_doubtful(totals[{{ plane }}]){{ " | " if not loop.last }}{% endfor %} {
        leave({{ "item" if split else "output" }}, box, last, walk(box, first, end, last, true));
        return;
    }
{% endif %}
    leave({{ "item" if split else "output" }}, box, last, totals);
}

fn leave(at: u32, box: Box, last: u32, totals: Accs) {
{% if split %}
    merged[at] = totals[0];
{% else %}
    finish(at, box, totals[0]);
  {% for plane in range(1, planes) %}
    if last >= {{ plane }}u { finish(at + {{ plane }}u * y_stride(0u), box, totals[{{ plane }}]); }
  {% endfor %}
{% endif %}
}

// Each axis has its own total, so rounding errors grow with the box's sides and not with its volume.
fn walk(box: Box, first: Counts, end: Counts, last: u32, careful: bool) -> Accs {
    let at0 = box.base;
{% for axis in range(rank) %}
  {% filter indent(4 * axis, true) %}
    var total{{ axis }} = {{ each("empty()") }};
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
{{ "    " * rank }}    let total{{ rank }} = {{ each("element(at%d%s, careful)" % (rank, " + min(#u, last) * x_stride(0u)" if planes > 1 else "")) }};
{% for axis in range(rank - 1, -1, -1) %}
  {% filter indent(4 * axis, true) %}
    {% set part = "total%d[#]" % (axis + 1) %}
    {% if weighted %}
        let weight = tap_weight(box, {{ axis }}u, tap{{ axis }});
    {% endif %}
        total{{ axis }} = {{ each("merge(total%d[#], %s, careful)" % (axis, "weigh(weight, %s, careful)" % part if weighted else part)) }};
    }
  {% endfilter %}
{% endfor %}
    return total0;
}
