#import common/indices.wgsl, loss/labels.wgsl, lib/exp_log.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/wide.wgsl
// {{ op }}: one thread for each target picks its class's log-probability, and weighs it.
{% if normalises %}
// That is never stored: it comes from the score and from its row's exponential sum.
{% endif %}

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let i = flat_thread(thread);
    if i >= indices_size() {
        return;
    }
    var loss = Wide();
    var weight = Wide();
    let label = label_of(i);
    if label != NOWHERE {
        let score = x_get(class_offset(i, label));
{% if normalises %}
        let row = totals[i];
        let gap = wide_add(widen(row.top), widen(flip_sign(score, 0x80000000u)));
        loss = wide_add(gap, wide_log1p(scaled(row.rest, -HEADROOM)));
        loss.mantissa = select(not_a_number(), loss.mantissa, is_valid(row));
{% else %}
        loss = widen(flip_sign(score, 0x80000000u));
{% endif %}
        weight = widen(weight_of(label));
        loss = wide_multiply(loss, weight);
    }
{% if reduction == "none" %}
    y_set(i, narrow(loss));
{% else %}
    y[i] = Losses(loss.mantissa, weight.mantissa, loss.exponent, weight.exponent);
{% endif %}
}
