{# ConvTranspose, read from the output's side, so that no two threads add to one element. #}
// The marks are the output's pixel and the kernel's tap. Where no input pixel reaches the one through the other,
// there is no term at all: a zero in its place would turn an infinite weight into NaN.
fn source_pixel(marks: vec4<u32>) -> u32 {
    var pixel = marks.x;
    var tap = marks.y;
    var source = 0u;
    var stride = 1u;
    var reached = true;
{% for axis in range(rank - 1, -1, -1) %}
    let shifted{{ axis }} = pixel % counts_at({{ axis }}u) + pads_at({{ axis }}u) - tap % taps_at({{ axis }}u) * dilations_at({{ axis }}u);
    let at{{ axis }} = shifted{{ axis }} / strides_at({{ axis }}u);
    reached = reached && at{{ axis }} < sizes_at({{ axis }}u) && at{{ axis }} * strides_at({{ axis }}u) == shifted{{ axis }};
    source += at{{ axis }} * stride;
  {% if axis %}
    stride *= sizes_at({{ axis }}u);
    pixel /= counts_at({{ axis }}u);
    tap /= taps_at({{ axis }}u);
  {% endif %}

{% endfor %}
    return select(NO_SOURCE, source, reached);
}

const NO_SOURCE = 0xffffffffu;

fn gathered_product(at: vec4<u32>, marks: vec4<u32>) -> Number {
    let source = source_pixel(marks);
    if source == NO_SOURCE {
        return Number();
    }
    return multiply(a_number(at.x), b_number(at.y + source));
}
