#import lib/grid.wgsl, lib/power.wgsl, lib/real.wgsl, lib/wide.wgsl
// LRN: each thread sums the squares of its element's neighbouring channels, and divides by a power of that.
{% if naive %}
// This is the textbook's version, in plain floats and with WGSL's pow.
{% else %}
// The exponent is kept apart throughout, since a square leaves the range long before the result does.
{% endif %}

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= y_size() {
        return;
    }
    let channel = i / params.inner % params.channels;
    let base = i - channel * params.inner;
    let first = channel - min(channel, params.before);
    let last = min(channel + params.after, params.channels - 1u);
    let weight = real_from(params.weight.x, params.weight.y);
    let bias = real_from(params.bias.x, params.bias.y);
    let beta = real_from(params.beta.x, params.beta.y);
{% if naive %}
    var sum = 0.0;
    for (var c = first; c <= last; c++) {
        let value = x_get(base + c * params.inner);
        sum += value * value;
    }
    y_set(i, x_get(i) / pow(bias + weight * sum, beta));
}
{% else %}
    var sum = Wide();
    for (var c = first; c <= last; c++) {
        let value = widen(x_get(base + c * params.inner));
        sum = wide_add(sum, wide_multiply(value, value));
    }
    let divisor = wide_pow(wide_add(widen(bias), wide_multiply(widen(weight), sum)), beta);
    y_set(i, narrow(wide_divide(widen(x_get(i)), divisor)));
}
{% endif %}
