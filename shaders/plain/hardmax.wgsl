// Hardmax of float32: 1 at each row's first maximum, and 0 elsewhere. x and y are [outer, length, inner].
// Launch one workgroup for each row, which is `length` elements along the middle axis.
// It compares the floats' bits as integers, because a float compare may take a subnormal for zero.
//
// Not handled: other dtypes. A few very long rows leave most of the GPU idle.

struct Params { rows: u32, length: u32, inner: u32 }

@group(0) @binding(0) var<storage, read> x: array<i32>;  // the floats' bits
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

const WORKGROUP = 256u;
const INFINITY = 0x7f800000;
const HIGHEST = 0x7fffffff;

struct Candidate { key: i32, index: u32 }
var<workgroup> partial: array<Candidate, WORKGROUP>;

// The key is an integer that sorts as the float does, with -0 equal to +0.
// A NaN wins if it starts the row and loses anywhere else, as in a loop of `if x[i] > best`.
fn candidate(bits: i32, index: u32) -> Candidate {
    let magnitude = bits & 0x7fffffff;
    if magnitude > INFINITY { return Candidate(select(-HIGHEST, HIGHEST, index == 0u), index); }
    return Candidate(select(magnitude, -magnitude, bits < 0), index);
}

// A tie goes to the lower index, so the order in which threads meet does not matter.
fn better(a: Candidate, b: Candidate) -> Candidate {
    if b.key > a.key || (b.key == a.key && b.index < a.index) { return b; }
    return a;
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

    var best = Candidate(-HIGHEST, 0u);
    for (var i = t; i < params.length; i += WORKGROUP) {
        best = better(best, candidate(x[first + i * params.inner], i));
    }
    partial[t] = best;
    workgroupBarrier();

    // Each step halves the candidates that are left.
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        if t < stride { partial[t] = better(partial[t], partial[t + stride]); }
        workgroupBarrier();
    }

    let winner = partial[0];
    let is_number = winner.key != HIGHEST;  // a row that starts with a NaN is all zeros
    for (var i = t; i < params.length; i += WORKGROUP) {
        y[first + i * params.inner] = select(0.0, 1.0, i == winner.index && is_number);
    }
}
