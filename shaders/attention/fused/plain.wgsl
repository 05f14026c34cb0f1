{# What the fused kernels share: a softmax in plain floats, which is right unless an operand is extreme. #}
#import attention/logits.wgsl, attention/masks.wgsl, common/blocks.wgsl
#import lib/exp_log.wgsl, lib/floats.wgsl, lib/functions.wgsl, lib/real.wgsl, lib/sizes.wgsl, lib/split.wgsl
alias Vec4 = vec4<f32>;
const KEY_VEC4S = {{ key_vec4s }}u;  // in a query or a key
const VALUE_VEC4S = {{ value_vec4s }}u;
const LOWEST = -0x1.fffffep127f;
// Terms are 2^LIFT times too large, so that none which could show in a result is flushed, nor its product with a value.
const LIFT = 64u;

// The queries that read one head of keys are its rows, in the order of their positions.
fn row_of(key_head: u32, row: u32) -> Query {
    let heads = params.heads / params.group;
    return query_of(key_head / heads, key_head % heads * params.group + row % params.group, row / params.group, 0u);
}

// Where things lie, in vec4s.
fn q_place(query: Query) -> u32 { return q_offset(q_Indices(query.batch, query.head, query.position, 0u)) / 4u; }
fn y_place(query: Query) -> u32 { return y_offset(y_Indices(query.batch, query.head, query.position, 0u)) / 4u; }
{% for name in "kv" %}
fn {{ name }}_place(query: Query, key: u32) -> u32 {
    let head = {{ name }}_offset({{ name }}_Indices(query.batch, query.head / params.group, 0u, 0u)) / 4u;
    return head + min(key, params.keys - 1u) * ({{ name }}_stride(2u) / 4u);
}
{% endfor %}

// A split of keys leaves each query VALUE_VEC4S weighted sums, and then a vec4 with its row max and its row sum.
fn part_place(query: Query, split: u32) -> u32 {
    let row = (query.batch * params.heads + query.head) * params.queries + query.position;
    return (row * params.splits + split) * (VALUE_VEC4S + 1u);
}

fn largest(x: Vec4) -> f32 { return max(max(x.x, x.y), max(x.z, x.w)); }
fn sum4(x: Vec4) -> f32 { return (x.x + x.y) + (x.z + x.w); }

fn scaled_scores(products: Vec4) -> Vec4 {
{% if caps %}
    let cap = bitcast<f32>(params.softcap.x);
    let x = products * scale() / cap;
    return Vec4(real_tanh(x.x), real_tanh(x.y), real_tanh(x.z), real_tanh(x.w)) * cap;
{% else %}
    return products * scale();
{% endif %}
}

// The logits of four keys from `key` on.
fn masked(scores: Vec4, query: Query, key: u32) -> Vec4 {
    let keys = key + vec4(0u, 1u, 2u, 3u);
    var is_open = (vec4<i32>(keys) >= vec4(query.first)) & (vec4<i32>(keys) < vec4(query.end));
    var logits = scores;
{% if mask %}
    let at = mask_offset(mask_Indices(query.batch, query.head, query.position, 0u)) + min(keys, vec4(params.masked_keys - 1u));
    let entries = vec4(mask_get(at.x), mask_get(at.y), mask_get(at.z), mask_get(at.w));
  {% if mask == "bool" %}
    is_open &= entries != vec4(0u);
  {% else %}
    let bits = bitcast<vec4<u32>>(entries);
    needs_fallback |= any((bitcast<vec4<i32>>(bits) >= vec4(0x7f800000)) | (bits > vec4(0xff800000u)));  // +inf or NaN
    logits = opaque4(scores) + entries;
  {% endif %}
{% endif %}
    return select(Vec4(infinity(0x80000000u | params.opaque_zero)), logits, is_open);
}

// e^gap * 2^lift, for a gap of at most 0. The built-in only sees a small argument, where it is accurate.
fn decay(gap: f32, lift: u32) -> f32 {
    let x = max(gap, -0.693147 * f32(127u + lift));
    // Adding this rounds to a whole number, and leaves the result's exponent field in the low bits.
    let shifter = 0x1.8p23f + f32(127u + lift);
    let shifted = opaque(fma(x, 1.4426950408889634, shifter));
    let whole = shifted - shifter;
    return exp(fma(whole, -LN2_LOW, opaque(fma(whole, -LN2_HIGH, x)))) * bitcast<f32>(bitcast<u32>(shifted) << 23u);
}

fn terms_of(logits: Vec4, row_max: f32, lift: u32) -> Vec4 {
    return Vec4(decay(logits.x - row_max, lift), decay(logits.y - row_max, lift), decay(logits.z - row_max, lift), decay(logits.w - row_max, lift));
}

// Sums shrink when the row max rises. They do so in two equal steps, since the whole factor may be subnormal.
fn half_rescale(old_row_max: f32, row_max: f32) -> f32 { return decay(0.5 * (old_row_max - row_max), 0u); }
fn rescaled(sums: Vec4, half: f32) -> Vec4 { return opaque4(sums * half) * half; }

// The result times 2^LIFT. A query that may see no key gives zeros.
fn lifted_mean(sums: Vec4, row_sum: f32) -> Vec4 { return opaque4(sums * (0x1p64f / max(row_sum, 1.0))); }

var<private> needs_fallback: bool = false;

// Whether this thread saw an operand that is subnormal, or so large that a sum might overflow.
fn report() {
    if needs_fallback | saw_field_below(1) | saw_field_from(BIAS + 30) {
        seen_atomic_or(0u, 1u);
    }
}
