{# y is [batch, channels, points]. Every channel shares the rows that grid_taps.wgsl listed for a point. #}
{% include "resample/tables.wgsl" %}

fn locate(output: u32) -> Box {
    let place = y_indices(output);
    let point = place[0] * y_shape(2u) + place[2];
    var box = Box((place[0] * y_shape(1u) + place[1]) * params.plane, Counts(), Counts());
{% for axis in range(rank) %}
    box.counts[{{ axis }}] = {{ taps }}u;
    box.rows[{{ axis }}] = (point * {{ rank }}u + {{ rank - 1 - axis }}u) * {{ taps }}u;  // the grid lists the last axis first
{% endfor %}
    return box;
}
