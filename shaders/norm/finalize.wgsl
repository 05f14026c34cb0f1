#import norm/scaling.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// {{ op }} between its passes over x: one thread turns each row's statistics into what is wanted of them.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= params.rows {
        return;
    }
{% if measures %}
    let acc = moments[i];
    let spread = spread_of(acc);
{% else %}
    let centre = widen(old_mean_get(i));
    let acc = Acc(centre.mantissa, 0.0, 0.0, centre.exponent, 0u);
    let spread = widen(old_variance_get(i));
{% endif %}
{% for name in wanted %}
  {% if name == "rows" %}
    rows[i] = scaling_of(acc, inverse_of(spread));
  {% else %}
    {{ name }}_set(i, narrow({{ {
        "mean": "mean_of(acc)",
        "variance": "spread",
        "inverse": "inverse_of(spread)",
        "running_mean": "blend(old_mean_get(i), mean_of(acc))",
        "running_variance": "blend(old_variance_get(i), spread)",
    }[name] }}));
  {% endif %}
{% endfor %}
}
{% if "running_mean" in wanted %}

fn blend(old: Real, current: Wide) -> Wide {
    let momentum = real_from(params.momentum.x, params.momentum.y);
    return wide_add(wide_multiply(widen(old), widen(momentum)), wide_multiply(current, widen(1.0 - momentum)));
}
{% endif %}
