// Attention of float32: y = softmax(q k^T * scale) v, fused, so that the matrix of scores is never stored.
// q and y are [batch, heads, queries, size], and k and v are [batch, heads / heads_per_kv, keys, size].
// Launch one workgroup for each row of q. It takes the keys a tile at a time, with an online softmax:
// it keeps the highest score so far, and rescales its sums whenever that rises.
//
// Not handled: attn_mask, a cache, windows, softcap, inputs of rank 3, further outputs, value_size over 128,
// scores that overflow, NaN and infinity. Each query reads k and v anew, where FlashAttention shares them.

struct Params {
    rows: u32, queries: u32, keys: u32, key_size: u32, value_size: u32,
    heads_per_kv: u32, is_causal: u32, scale: f32,
}

@group(0) @binding(0) var<storage, read> q: array<f32>;
@group(0) @binding(1) var<storage, read> k: array<f32>;
@group(0) @binding(2) var<storage, read> v: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> params: Params;

const WORKGROUP = 128u;
var<workgroup> scores: array<f32, WORKGROUP>;
var<workgroup> weights: array<f32, WORKGROUP>;

fn score(row: u32, key: u32) -> f32 {
    var sum = 0.0;
    for (var d = 0u; d < params.key_size; d++) {
        sum += q[row * params.key_size + d] * k[key * params.key_size + d];
    }
    return sum * params.scale;
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) t: u32,
) {
    let row = group.y * groups.x + group.x;  // one dimension holds only 65,535 workgroups
    if row >= params.rows { return; }
    let first_key = row / params.queries / params.heads_per_kv * params.keys;
    let visible = select(params.keys, min(row % params.queries + 1u, params.keys), params.is_causal == 1u);

    var row_max = -3.4028234e38;  // the highest score so far
    var row_sum = 0.0;          // the sum of exp(score - row_max)
    var blend = 0.0;            // the sum of exp(score - row_max) * v, for column t of the output
    for (var start = 0u; start < visible; start += WORKGROUP) {
        // First, thread t stands for one key of the tile.
        let count = min(WORKGROUP, visible - start);
        if t < count { scores[t] = score(row, first_key + start + t); }
        workgroupBarrier();
        let old_row_max = row_max;
        for (var j = 0u; j < count; j++) { row_max = max(row_max, scores[j]); }
        if t < count { weights[t] = exp(scores[t] - row_max); }
        workgroupBarrier();

        // Then it stands for one column of the output.
        let rescale = exp(old_row_max - row_max);
        row_sum *= rescale;
        blend *= rescale;
        for (var j = 0u; j < count && t < params.value_size; j++) {
            row_sum += weights[j];
            blend += weights[j] * v[(first_key + start + j) * params.value_size + t];
        }
    }
    if t < params.value_size { y[row * params.value_size + t] = blend / row_sum; }
}
