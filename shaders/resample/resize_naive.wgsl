{# Resize as it is usually written: each thread works out its source coordinates in floats. #}
struct Box {
    base: u32,
    counts: Counts,
    centres: array<f32, {{ rank }}>,
}

fn locate(output: u32) -> Box {
    let place = y_indices(output);
    var box = Box();
{% for axis in range(view_rank) %}
  {% if axis in resized %}
    {% set side = resized.index(axis) %}
    box.counts[{{ side }}] = taps_at({{ side }}u);
    box.centres[{{ side }}] = f32(place[{{ axis }}]) * slopes_at({{ side }}u) + origins_at({{ side }}u);
  {% else %}
    box.base += place[{{ axis }}] * x_stride({{ axis }}u);
  {% endif %}
{% endfor %}
    return box;
}

fn pixel(box: Box, axis: u32, tap: u32) -> f32 {
    let centre = box.centres[axis];
    return {{ {
        "floor": "floor(centre)",
        "ceil": "ceil(centre)",
        "round_prefer_floor": "ceil(centre - 0.5)",
        "round_prefer_ceil": "floor(centre + 0.5)",
        "shrink_up": "select(floor(centre), ceil(centre), slopes_at(axis) > 1.0)",
    }[rounding] if mode == "nearest" else "floor(centre) + f32(tap + 1u) - f32(box.counts[axis] / 2u)" }};
}

fn tap_offset(box: Box, axis: u32, tap: u32) -> u32 {
    return u32(clamp(pixel(box, axis, tap), 0.0, lasts_at(axis))) * steps_at(axis);
}

fn response(box: Box, axis: u32, tap: u32) -> f32 {
    let at = pixel(box, axis, tap);
    if params.excludes_outside != 0u && (at < 0.0 || at > lasts_at(axis)) {
        return 0.0;
    }
    let d = abs(at - box.centres[axis]) * squeezes_at(axis);
{% if mode == "cubic" %}
    let near = ((params.a + 2.0) * d - (params.a + 3.0)) * d * d + 1.0;
    let far = params.a * (((d - 5.0) * d + 8.0) * d - 4.0);
    return select(select(0.0, far, d < 2.0), near, d <= 1.0);
{% else %}
    return max(1.0 - d, 0.0);
{% endif %}
}

fn tap_weight(box: Box, axis: u32, tap: u32) -> f32 {
    var total = 0.0;
    for (var other = 0u; other < box.counts[axis]; other++) {
        total += response(box, axis, other);
    }
    return response(box, axis, tap) / total;
}

fn is_filled(box: Box) -> bool {
    return {% for axis in range(rank) %}box.centres[{{ axis }}] < 0.0 || box.centres[{{ axis }}] > lasts_at({{ axis }}u){{ " || " if not loop.last }}{% endfor %};
}
