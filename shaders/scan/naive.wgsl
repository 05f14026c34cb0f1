#import lib/grid.wgsl, lib/naive_values.wgsl
// The textbook scan: one thread walks each row with a running total.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let row = flat_thread(thread);
    if row >= params.rows {
        return;
    }
    var at = row / params.inner * params.length * params.inner + row % params.inner + params.first;
    var total = Value({{ 1 if scan == "CumProd" else 0 }});
{% if scan == "LogCumSumExp" %}
    var top = x_get(at);
{% endif %}
    for (var k = 0u; k < params.length; k++) {
{% if scan == "LogCumSumExp" %}
        let higher = max(top, x_get(at));
        total = total * exp(top - higher) + exp(x_get(at) - higher);
        top = higher;
        y_set(at, top + log(total));
{% else %}
        let before = total;
        total {{ "*" if scan == "CumProd" else "+" }}= to_value(x_get(at));
        y_set(at, from_value(select(total, before, params.one_later == 1u)));
{% endif %}
        at += params.step;
    }
}
