    // A thread past the last row gets an empty range. It cannot return: a barrier needs everyone.
    let live = slot < params.slots;
    let first = chunk * params.span + lane;
    let end = select(0u, min((chunk + 1u) * params.span, params.length), live);

{% if from_totals %}
    let total = load_total(select(0u, row, live));
{% elif subgroups %}
    let total = subgroup_total(walk(base, stride, first, end), subgroup, subgroup_width);
{% elif lanes > 1 %}
    let total = tree_total(walk(base, stride, first, end), thread.local, lane);
{% else %}
    let total = walk(base, stride, first, end);
{% endif %}
{% if sink == "elements" %}
    let ready = prepare_part(total);
    for (var k = first; k < end; k += LANES) {
        emit_item(ready, base + k * stride, k);
    }
{% else %}
    if live && lane == 0u {
        store_{{ sink }}(slot, total{{ ", params.count" if sink == "result" }});
    }
{% endif %}
