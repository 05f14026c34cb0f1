// Softmax of float32: y = exp(x - max) / sum(exp(x - max)). x and y are [outer, length, inner].
// Launch one workgroup for each row, which is `length` elements along the middle axis.
// Taking out the row's maximum leaves the answer the same, and keeps exp from overflowing.
//
// Not handled: a row with a NaN, with +inf or with only -inf gives whatever the driver's max and exp make of it.
// A driver may flush results under 1e-38 to zero. A few very long rows leave most of the GPU idle.

struct Params { rows: u32, length: u32, inner: u32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

const WORKGROUP = 256u;
var<workgroup> partial: array<f32, WORKGROUP>;

// Every thread calls this with its own value, and gets the largest of them all.
fn workgroup_max(t: u32, value: f32) -> f32 {
    partial[t] = value;
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if t < stride { partial[t] = max(partial[t], partial[t + stride]); }
    }
    return workgroupUniformLoad(&partial[0]);  // a read with a barrier before it and after it
}

// The same tree, for a sum.
fn workgroup_sum(t: u32, value: f32) -> f32 {
    partial[t] = value;
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if t < stride { partial[t] += partial[t + stride]; }
    }
    return workgroupUniformLoad(&partial[0]);
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) t: u32,
) {
    let row = group.y * groups.x + group.x;  // one dimension holds only 65,535 workgroups
    if row >= params.rows { return; }
    let first = row / params.inner * params.length * params.inner + row % params.inner;

    var row_max = x[first];
    for (var i = t; i < params.length; i += WORKGROUP) {
        row_max = max(row_max, x[first + i * params.inner]);
    }
    row_max = workgroup_max(t, row_max);

    var sum = 0.0;
    for (var i = t; i < params.length; i += WORKGROUP) {
        sum += exp(x[first + i * params.inner] - row_max);
    }
    sum = workgroup_sum(t, sum);

    for (var i = t; i < params.length; i += WORKGROUP) {
        let at = first + i * params.inner;
        y[at] = exp(x[at] - row_max) / sum;
    }
}
