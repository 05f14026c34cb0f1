#import lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// Adds its terms from the first to the last, rounding to float32 each time. A shorter term repeats.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= term0_size() {
        return;
    }
    var total = term0_get(i);
{% for at in range(1, terms) %}
    total = add(total, term{{ at }}_get(i % term{{ at }}_size()));
{% endfor %}
{% for at in range(sums) %}
    sum{{ at }}_set(i, total);
{% endfor %}
}

fn add(a: f32, b: f32) -> f32 {
{% if not naive %}
    // Only between two small numbers can a flushed subnormal show.
    if max(exponent_field(a), exponent_field(b)) < 32 {
        return narrow(wide_add(widen(a), widen(b)));
    }
{% endif %}
    // The uniform zero keeps the compiler from adding the terms in another order.
    return {{ "a + b" if naive else "bitcast<f32>(bitcast<u32>(a + b) ^ params.opaque_zero)" }};
}
