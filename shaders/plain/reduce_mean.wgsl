// ReduceMean of float32. x is [outer, length, inner], and y is [outer, inner].
// Launch one workgroup for each row, which is the `length` elements that give one output.
// Its threads each add a share of the row, and then add their sums in pairs, as a tree.
//
// Not handled: axes that are not neighbours, empty rows, and sums that overflow. A driver may flush
// subnormals to zero. A few very long rows leave most of the GPU idle.

struct Params { rows: u32, length: u32, inner: u32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

const WORKGROUP = 256u;
var<workgroup> partial: array<f32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) t: u32,
) {
    let row = group.y * groups.x + group.x;  // one dimension holds only 65,535 workgroups
    if row >= params.rows { return; }
    let first = row / params.inner * params.length * params.inner + row % params.inner;

    // Neighbouring threads read neighbouring elements, which memory serves fastest.
    var sum = 0.0;
    for (var i = t; i < params.length; i += WORKGROUP) {
        sum += x[first + i * params.inner];
    }
    partial[t] = sum;
    workgroupBarrier();

    // Each step halves the sums that are left. The barrier makes one step's writes visible to the next.
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        if t < stride { partial[t] += partial[t + stride]; }
        workgroupBarrier();
    }
    if t == 0u { y[row] = partial[0] / f32(params.length); }
}
