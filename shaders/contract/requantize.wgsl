#import lib/grid.wgsl, lib/order.wgsl, lib/wide.wgsl
// From integer sums to a quantised output: saturate(round(sum * a_scale * b_scale / y_scale) + y_zero).
// The factor has an unbounded exponent and a correctly rounded division, so a tie stays a tie.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
{% for name in ("a_scale", "b_scale", "y_scale", "y_zero") %}
    let {{ name }} = {{ name }}_get_at({{ name }}_indices(i));
{% endfor %}
    let factor = wide_divide(wide_multiply(widen(a_scale), widen(b_scale)), widen(y_scale));
    let real = narrow(wide_multiply(widen(f32(sums_get(i))), factor));
    let steps = select(i32(round(clamp(real, -1024.0, 1024.0))), -1024, is_nan(bitcast<u32>(real)));
    y_set_bits(i, bitcast<u32>(clamp(steps + i32(y_zero), params.limits.x, params.limits.y)));
}
