// MatMul of float32. a is [batch, m, k], b is [batch, k, n] and y is [batch, m, n].
// Launch (n / 16, m / 16, batch) workgroups, rounded up. Each computes a 16 x 16 tile of y, an output a thread.
// It copies tiles of a and b to workgroup memory, where 16 threads use each value that one has loaded.
//
// Not handled: an operand that broadcasts along only some batch axes, and sums that overflow.
// A driver may flush subnormals to zero. With m = 1, 15 of each 16 threads have no output.

// A step is how far apart an operand's matrices are: 0 if one serves the whole batch.
struct Params { m: u32, n: u32, k: u32, a_step: u32, b_step: u32 }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

const TILE = 16u;
var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

// Past a matrix's edge these give zero, which adds nothing to a sum.
fn load_a(batch: u32, row: u32, i: u32) -> f32 {
    if row >= params.m || i >= params.k { return 0.0; }
    return a[batch * params.a_step + row * params.k + i];
}

fn load_b(batch: u32, i: u32, column: u32) -> f32 {
    if i >= params.k || column >= params.n { return 0.0; }
    return b[batch * params.b_step + i * params.n + column];
}

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) t: vec3<u32>) {
    let column = id.x;
    let row = id.y;
    let batch = id.z;

    // A thread with no output must not return early: the others need its loads, and wait for it at the barriers.
    var sum = 0.0;
    for (var start = 0u; start < params.k; start += TILE) {
        a_tile[t.y][t.x] = load_a(batch, row, start + t.x);
        b_tile[t.y][t.x] = load_b(batch, start + t.y, column);
        workgroupBarrier();  // the tiles are whole before any thread reads them
        for (var i = 0u; i < TILE; i++) {
            sum += a_tile[t.y][i] * b_tile[i][t.x];
        }
        workgroupBarrier();  // all have read them before the next ones are loaded
    }
    if row < params.m && column < params.n {
        y[(batch * params.m + row) * params.n + column] = sum;
    }
}
