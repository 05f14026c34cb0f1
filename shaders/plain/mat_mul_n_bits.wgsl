// MatMulNBits of float32 with 4-bit weights: y = a w^T + bias, where w = (code - zero point) * scale.
// a is [rows, k], w is [n, k] and y is [rows, n]. Each block of a row of w has its own scale and zero point.
// Launch one workgroup for each output. Its threads unpack the weights as they go, so w is never stored.
//
// Not handled: 2 and 8 bits, float zero points, and sums that overflow. A driver may flush subnormals to zero.
// It suits decoding, where a has one row: each further row reads all the weights again.

struct Params { rows: u32, n: u32, k: u32, block_size: u32 }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> codes: array<u32>;        // [n, blocks, block_size], 4 bits each
@group(0) @binding(2) var<storage, read> scales: array<f32>;       // [n, blocks]
@group(0) @binding(3) var<storage, read> zero_points: array<u32>;  // [n, blocks], 4 bits each; 8 if there are none
@group(0) @binding(4) var<storage, read> bias: array<f32>;         // [n]; zeros if there is none
@group(0) @binding(5) var<storage, read_write> y: array<f32>;
@group(0) @binding(6) var<uniform> params: Params;

const WORKGROUP = 64u;
var<workgroup> partial: array<f32, WORKGROUP>;

// A word holds eight values of 4 bits, the first in its lowest bits.
fn nibble(word: u32, i: u32) -> f32 {
    return f32((word >> (4u * i)) & 15u);
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) t: u32,
) {
    let output = group.y * groups.x + group.x;  // one dimension holds only 65,535 workgroups
    if output >= params.rows * params.n { return; }
    let row = output / params.n;
    let column = output % params.n;
    let blocks = (params.k + params.block_size - 1u) / params.block_size;

    // Each thread takes one word of codes at a time. Its eight weights lie in one block.
    var sum = 0.0;
    for (var start = 8u * t; start < params.k; start += 8u * WORKGROUP) {
        let word = codes[column * blocks * (params.block_size / 8u) + start / 8u];
        let block = start / params.block_size;
        let scale = scales[column * blocks + block];
        let at = column * (blocks + blocks % 2u) + block;  // each row of zero points is padded to whole bytes
        let zero_point = nibble(zero_points[at / 8u], at % 8u);
        for (var i = 0u; i < min(8u, params.k - start); i++) {
            let weight = (nibble(word, i) - zero_point) * scale;
            sum += a[row * params.k + start + i] * weight;
        }
    }
    partial[t] = sum;
    workgroupBarrier();

    // Each step halves the sums that are left.
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        if t < stride { partial[t] += partial[t + stride]; }
        workgroupBarrier();
    }
    if t == 0u { y[output] = partial[0] + bias[column]; }
}
