#import norm/parameters.wgsl, norm/scaling.wgsl, lib/grid.wgsl
// {{ op }} as a textbook has it: one thread for each row, with plain sums{{ ", and the variance as E[x²] - E[x]²" if measures and measure == "deviations" }}.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let row = flat_thread(thread);
    if row >= params.rows {
        return;
    }
    let first = row * params.count;
{% if measures %}
    var sum = 0.0;
    var terms = 0.0;
    for (var k = 0u; k < params.count; k++) {
        let value = x_get_at(x_indices(first + k));
        sum += value;
        terms += {{ "abs(value)" if measure == "magnitudes" else "value * value" }};
    }
    let mean = {{ "sum / f32(params.count)" if measure == "deviations" else "0.0" }};
    let spread = {{ "terms" if divisor in ("l1", "l2") else "terms / f32(params.count) - mean * mean" }};
  {% if keeps_moments %}
    moments[row] = Acc(mean, 0.0, spread * f32(params.count), 0, params.count);
  {% endif %}
{% else %}
    let mean = old_mean_get(row);
    let spread = old_variance_get(row);
{% endif %}
    let epsilon = bitcast<f32>(params.epsilon.x);
    let divisor = {{ {
        "root": "sqrt(spread + epsilon)",
        "deviation": "sqrt(spread) + epsilon",
        "l2": "sqrt(spread)",
        "l1": "spread",
    }[divisor] }};
    for (var k = 0u; k < params.count; k++) {
        let i = x_offset(x_indices(first + k));
        y_set(i, (x_get(i) - mean) / divisor * scale_for(i, k) + bias_for(i, k));
    }
}
