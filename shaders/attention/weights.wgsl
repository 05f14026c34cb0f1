#import attention/logits.wgsl, attention/masks.wgsl
#import lib/functions.wgsl, lib/grid.wgsl, lib/real.wgsl, lib/split.wgsl, lib/wide.wgsl
// Attention between its two matrix products: from the scores Q·K to the weights of the values. A team of LANES
// threads shares a query's row. It finds the row max, sums the exponentials below that, and divides by the sum.
// Logits have an unbounded exponent, since the weights are finite even where a score overflows.
{% from "common/teams.wgsl" import team_fold %}

const WORKGROUP = {{ workgroup }}u;
const LANES = {{ lanes }}u;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    // A team past the last row gets an empty range. It cannot return: a barrier needs everyone.
    let row = flat_thread(thread) / LANES;
    let end = select(0u, params.keys, row < params.rows);
    let query = query_at(min(row, params.rows - 1u));
    let lane = thread.local % LANES;

    var is_plain = {{ "size_is_below(scale(), PLAIN_LIMIT)" if has_fast_path else "false" }};
    var own = RowMax(Wide(infinity(0x80000000u), 0), 0u);
{% if has_fast_path %}
    var plain_row_max = infinity(0x80000000u);
    var is_open = false;
    for (var key = lane; key < end; key += LANES) {
        let score = scores_get(query.base + key);
        let bias = bias_of(query, key);
        is_plain &= size_is_below(score, PLAIN_LIMIT) & (is_finite(bias) | is_minus_infinity(bias));
        is_open |= !is_minus_infinity(bias);
        plain_row_max = max(plain_row_max, plain_logit(score, bias));
    }
    if is_plain {
        own = RowMax(widen(plain_row_max), u32(is_open));
    }
{% endif %}
    for (var key = select(lane, end, is_plain); key < end; key += LANES) {
        let logit = logit_of(query, key);
{% if shown is not none and shown < 3 %}
        shown_set(query.base + key, narrow(logit.{{ ("score", "capped", "biased")[shown] }}));
{% endif %}
        own = higher(own, RowMax(logit.biased, u32(logit.is_open)));
    }
    let row_max = team_row_max(own, thread.local);
    let has_weights = row_max.is_open != 0u && !is_minus_infinity(row_max.logit.mantissa);

    var sum = Real();
{% if has_fast_path %}
    plain_row_max = narrow(row_max.logit);
    is_plain &= is_finite(plain_row_max);
    for (var key = select(end, lane, is_plain); key < end; key += LANES) {
        let term = real_exp(plain_logit(scores_get(query.base + key), bias_of(query, key)) - plain_row_max);
        weights_set(query.base + key, term);
        sum += term;
    }
{% endif %}
    for (var key = select(lane, end, is_plain); key < end; key += LANES) {
        let gap = wide_add(logit_of(query, key).biased, Wide(-row_max.logit.mantissa, row_max.logit.exponent));
        let term = real_exp(narrow(gap));
        weights_set(query.base + key, term);
        sum += term;
    }
    let inverse = wide_divide(Wide(1.0, 0), scaled(team_sum(sum, thread.local), 0));

    for (var key = lane; key < end; key += LANES) {
        let term = weights_get(query.base + key);
        var share = term * narrow(inverse);
        if !(share > SAFELY_NORMAL || is_zero(term)) {
            share = narrow(wide_multiply(widen(term), inverse));
        }
        let weight = select(Real(), share, has_weights);
        weights_set(query.base + key, weight);
{% if shown == 3 %}
        shown_set(query.base + key, weight);
{% endif %}
    }
}

{% if has_fast_path %}
// With a score and a scale below this, plain floats do: no finite bias overflows, and what is flushed cannot show.
const PLAIN_LIMIT = 0x1p40;
fn plain_logit(score: Real, bias: Real) -> Real { return opaque(opaque(score * scale()) + bias); }
{% endif %}

// The matrix product's result, worked out again if it may have overflowed.
fn product_of(query: Query, key: u32) -> Wide {
    let stored = scores_get(query.base + key);
    if is_finite(stored) || real_is_nan(stored) {
        return widen(stored);
    }
{% if redoes_scores %}
    let q_first = q_offset(q_Indices(query.batch, query.head, query.position, 0u));
    let k_first = k_offset(k_Indices(query.batch, query.head / params.group, key, 0u));
    var sum = Wide();
    for (var d = 0u; d < q_shape(3u); d++) {
        sum = wide_add(sum, wide_multiply(widen(q_get(q_first + d)), widen(k_get(k_first + d))));
    }
    return sum;
{% else %}
    overflowed_atomic_max(0u, 1u);
    return widen(stored);
{% endif %}
}

{{ team_fold("team_row_max", "RowMax", "higher(a, b)", lanes) }}
{{ team_fold("team_sum", "Real", "a + b", lanes) -}}
