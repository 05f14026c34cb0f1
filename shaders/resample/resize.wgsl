{# The host lists the taps of each index of each resized axis, from exact coordinates. #}
{% include "resample/tables.wgsl" %}

fn locate(output: u32) -> Box {
    let place = y_indices(output);
    var box = Box();
{% for axis in range(view_rank) %}
  {% if axis in resized %}
    {% set side = resized.index(axis) %}
    box.counts[{{ side }}] = {{ "%du" % taps if taps else "taps_at(%du)" % side }};
    box.rows[{{ side }}] = tables_at({{ side }}u) + place[{{ axis }}] * box.counts[{{ side }}];
  {% else %}
    box.base += place[{{ axis }}] * x_stride({{ axis }}u);
  {% endif %}
{% endfor %}
    return box;
}
