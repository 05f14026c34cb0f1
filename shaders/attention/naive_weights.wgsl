#import attention/masks.wgsl, lib/grid.wgsl
// Attention's softmax as a textbook has it: one thread for each query, in plain floats and with WGSL's built-ins.

const WORKGROUP = {{ workgroup }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let row = flat_thread(thread);
    if row >= params.rows {
        return;
    }
    let query = query_at(row);
    var sum = 0.0;
    for (var key = 0u; key < params.keys; key++) {
        let score = scores_get(query.base + key) * bitcast<f32>(params.scale.x);
{% if caps %}
        let cap = bitcast<f32>(params.softcap.x);
{% endif %}
        let capped = {{ "cap * tanh(score / cap)" if caps else "score" }};
        let biased = capped + bias_of(query, key);
{% if shown is not none and shown < 3 %}
        shown_set(query.base + key, {{ ("score", "capped", "biased")[shown] }});
{% endif %}
        weights_set(query.base + key, exp(biased));
        sum += exp(biased);
    }
    for (var i = query.base; i < query.base + params.keys; i++) {
        weights_set(i, weights_get(i) / sum);
{% if shown == 3 %}
        shown_set(i, weights_get(i));
{% endif %}
    }
}
