#import lib/grid.wgsl
// Lays an image out with its padding, so that a convolution reads every tap without a test of its bounds.
// An unfolded axis holds every window's first tap, then every window's second, and so on.
// Rows are whole vec4s long, and a thread writes one vec4.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let v4 = flat_thread(thread);
    if 4u * v4 >= y_size() {
        return;
    }
    let at = y_indices(4u * v4);
    var row = at[0] * x_stride(0u);
    var inside = true;
{% for axis in range(1, rank) %}
    let i{{ axis }} = source{{ axis }}(at[{{ axis }}]);
    row += i{{ axis }} * x_stride({{ axis }}u);
    inside = inside && i{{ axis }} < x_shape({{ axis }}u);
{% endfor %}
    var bits = y_Vec4();
{% for lane in range(4) %}
    let column{{ lane }} = source{{ rank }}(at[{{ rank }}] + {{ lane }}u);
    if inside && column{{ lane }} < x_shape({{ rank }}u) {
        bits[{{ lane }}] = x_bits(row + column{{ lane }});
    }
{% endfor %}
    y_set_bits4(v4, bits);
}

// An element's index in x. Before the axis's start it wraps round to a large number.
{% for axis in range(rank) %}
  {% if unfolded[axis] %}
fn source{{ axis + 1 }}(i: u32) -> u32 {
    return i % counts_at({{ axis }}u) * strides_at({{ axis }}u) + i / counts_at({{ axis }}u) * dilations_at({{ axis }}u) - pads_at({{ axis }}u);
}
  {% else %}
fn source{{ axis + 1 }}(i: u32) -> u32 { return i - pads_at({{ axis }}u); }
  {% endif %}
{% endfor %}
