{# Col2Im as a gather. Along an axis, the blocks that cover a pixel lie at even steps in x. #}
struct Box {
    base: u32,
    counts: Counts,
}

// `covers` has a row for each pixel of each axis: the offset of its first term, and how many it has.
fn locate(output: u32) -> Box {
    let place = y_indices(output);
    var box = Box(place[0] * params.plane, Counts());
{% for axis in range(rank) %}
    box.base += covers_get(2u * (first_rows_at({{ axis }}u) + place[{{ axis + 1 }}]));
    box.counts[{{ axis }}] = covers_get(2u * (first_rows_at({{ axis }}u) + place[{{ axis + 1 }}]) + 1u);
{% endfor %}
    return box;
}

fn tap_offset(box: Box, axis: u32, tap: u32) -> u32 { return tap * steps_at(axis); }
