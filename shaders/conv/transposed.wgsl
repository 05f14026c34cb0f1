{# ConvTranspose, read from the output's side, so that no two threads add to one element. #}
// The marks are the output's pixel and a visit to the kernel. An undilated axis visits only the taps that can reach
// the pixel, which lie a stride apart. A dilated one visits every tap.
struct Path {
    source: u32,  // the input's pixel
    tap: u32,
    exists: bool,
}

fn path_of(marks: vec4<u32>) -> Path {
    var pixel = marks.x;
    var visit = marks.y;
    var path = Path(0u, 0u, true);
    var source_stride = 1u;
    var tap_stride = 1u;
{% for axis in range(rank - 1, -1, -1) %}
    {
        let size = sizes_at({{ axis }}u);
        let stride = strides_at({{ axis }}u);
        let place = pixel{{ " %% counts_at(%du)" % axis if axis }} + pads_at({{ axis }}u);
        let turn = visit{{ " %% visits_at(%du)" % axis if axis }};
  {% if dilated[axis] %}
        let tap = turn;
        let shifted = place - tap * dilations_at({{ axis }}u);
        let source = shifted / stride;
        path.exists &= source * stride == shifted;
  {% else %}
        let source = min(place / stride, size - 1u) - turn;
        let tap = place - source * stride;
  {% endif %}
        path.exists &= (tap < taps_at({{ axis }}u)) & (source < size);
        path.source += source * source_stride;
        path.tap += tap * tap_stride;
  {% if axis %}
        source_stride *= size;
        tap_stride *= taps_at({{ axis }}u);
        pixel /= counts_at({{ axis }}u);
        visit /= visits_at({{ axis }}u);
  {% endif %}
    }
{% endfor %}
    return path;
}

// Where there is no path there is no term at all: a zero in its place would turn an infinite weight into NaN.
fn gathered_product(at: vec4<u32>, marks: vec4<u32>) -> Number {
    let path = path_of(marks);
    if !path.exists {
        return Number();
    }
    return multiply(a_number(at.x + path.tap * params.a_per_tap), b_number(at.y + path.tap * params.b_per_tap + path.source));
}
