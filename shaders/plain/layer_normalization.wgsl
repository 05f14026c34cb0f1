// LayerNormalization of float32: y = (x - mean) / sqrt(variance + epsilon) * scale + bias.
// x and y are [rows, length], and scale and bias are [length]. Launch one workgroup for each row.
// The variance takes a second pass over the row. The one-pass form, mean(x * x) - mean * mean,
// loses its digits when the mean is large.
//
// Not handled: the Mean and InvStdDev outputs, a scale or bias of another shape, and values whose
// squares overflow, from about 1e19. A driver may flush subnormals to zero.

struct Params { rows: u32, length: u32, epsilon: f32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> scale: array<f32>;
@group(0) @binding(2) var<storage, read> bias: array<f32>;  // zeros, if there is none
@group(0) @binding(3) var<storage, read_write> y: array<f32>;
@group(0) @binding(4) var<uniform> params: Params;

const WORKGROUP = 256u;
var<workgroup> partial: array<f32, WORKGROUP>;

// Every thread calls this with its own value, and gets the sum of them all.
fn workgroup_sum(t: u32, value: f32) -> f32 {
    partial[t] = value;
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if t < stride { partial[t] += partial[t + stride]; }
    }
    return workgroupUniformLoad(&partial[0]);  // a read with a barrier before it and after it
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) t: u32,
) {
    let row = group.y * groups.x + group.x;  // one dimension holds only 65,535 workgroups
    if row >= params.rows { return; }
    let first = row * params.length;

    var sum = 0.0;
    for (var i = t; i < params.length; i += WORKGROUP) {
        sum += x[first + i];
    }
    let mean = workgroup_sum(t, sum) / f32(params.length);

    var squares = 0.0;
    for (var i = t; i < params.length; i += WORKGROUP) {
        let deviation = x[first + i] - mean;
        squares += deviation * deviation;
    }
    let variance = workgroup_sum(t, squares) / f32(params.length);

    let factor = inverseSqrt(variance + params.epsilon);
    for (var i = t; i < params.length; i += WORKGROUP) {
        y[first + i] = (x[first + i] - mean) * factor * scale[i] + bias[i];
    }
}
