#import lib/grid.wgsl, lib/real.wgsl, lib/sizes.wgsl, lib/wide.wgsl, contract/range.wgsl
// A convolution in which each output channel reads one input channel. A thread computes ROWS outputs, one below the
// other, so that each pixel that it loads serves several. Neighbouring threads take neighbouring columns.
// A thread that meets a tiny or a huge operand does its outputs again, with an unbounded exponent.

const WORKGROUP = {{ workgroup }}u;
const ROWS = {{ rows }}u;
const HEIGHT = {{ height }}u;  // the kernel's
const WIDTH = {{ width }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let column = flat_thread(thread) % y_shape(2u);
    let strip = flat_thread(thread) / y_shape(2u);
    let plane = strip / params.strips;
    if plane >= y_shape(0u) {
        return;
    }
    let row = strip % params.strips * ROWS;
    let channel = plane % w_shape(0u);
    // Where the first window starts. Before the image, it wraps round to far beyond it.
    let corner = vec2(row, column) * params.strides - params.pads;
    let image = plane / params.multiplier * x_stride(0u);
    let bias = {{ "bias_get(channel)" if has_bias else "Real()" }};
    watch(bias);

    var sums = array<Real, ROWS>();
    for (var across = 0u; across < WIDTH; across++) {
        let at = corner + vec2(0u, across * params.dilations.y);
{% for down in range(height) %}
        let weight{{ down }} = watched(weight(channel, {{ down }}u, across));
{% endfor %}
{% for offset, uses in reach %}
        let pixel{{ offset }} = watched(pixel(image, at + vec2({{ offset }}u, 0u)));
  {% for output, down in uses %}
        sums[{{ output }}] += weight{{ down }} * pixel{{ offset }};
  {% endfor %}
{% endfor %}
    }

    let first = y_offset(y_Indices(plane, row, column));
    let count = min(ROWS, y_shape(1u) - row);
    if saw_field_below(TINY_FIELD) || saw_field_from(HUGE_FIELD) {
        for (var i = 0u; i < count; i++) {
            let sum = wide_sum(image, channel, corner + vec2(i * params.strides.x, 0u));
            y_set(first + i * y_stride(1u), narrow(wide_add(sum, widen(bias))));
        }
        return;
    }
{% for i in range(rows) %}
    if count > {{ i }}u { y_set(first + {{ i }}u * y_stride(1u), sums[{{ i }}] + bias); }
{% endfor %}
}

fn watched(x: Real) -> Real {
    watch(x);
    return x;
}

fn weight(channel: u32, down: u32, across: u32) -> Real { return w_get((channel * HEIGHT + down) * WIDTH + across); }

fn pixel(image: u32, at: vec2<u32>) -> Real {
    let is_inside = (at.x < x_shape(1u)) & (at.y < x_shape(2u));
    return select(Real(), x_get(select(0u, image + at.x * x_stride(1u) + at.y, is_inside)), is_inside);
}

fn wide_sum(image: u32, channel: u32, corner: vec2<u32>) -> Wide {
    var sum = Wide();
    for (var i = 0u; i < HEIGHT * WIDTH; i++) {
        let tap = vec2(i / WIDTH, i % WIDTH);
        let value = pixel(image, corner + tap * params.dilations);
        sum = wide_add(sum, wide_multiply(widen(weight(channel, tap.x, tap.y)), widen(value)));
    }
    return sum;
}
