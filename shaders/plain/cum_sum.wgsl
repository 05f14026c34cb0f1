// CumSum of float32: each output is the sum of its row so far. x and y are [outer, length, inner].
// Launch one workgroup for each row, which is `length` elements along the middle axis.
// It scans a tile of the row in 8 steps (Hillis and Steele's scan), and carries the total to the next tile.
//
// Not handled: partial sums that overflow. A driver may flush subnormals to zero.
// A few very long rows leave most of the GPU idle.

struct Params { rows: u32, length: u32, inner: u32, exclusive: u32, reverse: u32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

const WORKGROUP = 256u;
var<workgroup> tile: array<f32, WORKGROUP>;

// Where element i of a row is, counting in the direction of the sum.
fn offset(row: u32, i: u32) -> u32 {
    let along = select(i, params.length - 1u - i, params.reverse == 1u);
    return (row / params.inner * params.length + along) * params.inner + row % params.inner;
}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) t: u32,
) {
    let row = group.y * groups.x + group.x;  // one dimension holds only 65,535 workgroups
    if row >= params.rows { return; }

    var carry = 0.0;  // the sum of the earlier tiles
    for (var start = 0u; start < params.length; start += WORKGROUP) {
        let i = start + t;
        // An exclusive sum leaves out its own element, so it scans the row shifted by one.
        var sum = 0.0;
        if i >= params.exclusive && i < params.length { sum = x[offset(row, i - params.exclusive)]; }

        // Each step doubles how many elements a thread's sum covers.
        for (var stride = 1u; stride < WORKGROUP; stride *= 2u) {
            tile[t] = sum;
            workgroupBarrier();  // all have written before any reads
            if t >= stride { sum += tile[t - stride]; }
            workgroupBarrier();  // all have read before any writes again
        }
        if i < params.length { y[offset(row, i)] = carry + sum; }

        tile[t] = sum;
        carry += workgroupUniformLoad(&tile[WORKGROUP - 1u]);  // a read with a barrier before it and after it
    }
}
