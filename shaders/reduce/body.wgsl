#import lib/grid.wgsl
    // A thread past the last row gets an empty range. It cannot return: a barrier needs everyone.
    let live = slot < params.slots;
    let first = chunk * params.span + lane;
    let end = select(0u, min((chunk + 1u) * params.span, items), live);

{% if from_totals %}
    let total = load_total(select(0u, row, live));
{% else %}
    var total = walk{{ "_plainly_first" if has_fast_path }}(base, stride, first, end);
  {% if ragged %}
    if live && chunk == 0u {
        total = join(total, loose_ends(start, items, lane));
    }
  {% endif %}
  {% if shuffles %}
    total = subgroup_total(total, thread.local, width);
  {% elif lanes > 1 %}
    total = tree_total(total, thread.local, lane);
  {% endif %}
{% endif %}
{% if sink == "short_rows" %}
    emit_together(total, flat_group(thread), thread.local);
{% elif sink == "elements" %}
    let ready = prepare_part(total);
    for (var k = first; k < end; k += LANES) {
        emit_item(ready, base + k * stride, k);
    }
{% else %}
    if live && lane == 0u {
        store_{{ sink }}(slot, total{{ ", params.count" if sink == "result" }});
    }
{% endif %}
