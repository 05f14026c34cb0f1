// Einsum of two float32 operands, as a tiled matrix product that finds its elements through strides.
// The host sorts the equation's letters into four groups. In "bhqd,bhkd->bhqk", b and h are the batch (in a, b and y),
// q gives the rows (in a and y), k the columns (in b and y), and d the terms of each sum (not in y).
// Launch (columns / 16, rows / 16, batch) workgroups, rounded up. For one operand, b is a single 1.
//
// Not handled: three or more operands, more than four axes in a group, an equation that only moves elements,
// and sums that overflow. A driver may flush subnormals to zero. With few rows or columns, most threads idle.

// Up to four axes, with their strides in each buffer. An unused one has size 1. `count` is the sizes' product.
struct Axes { sizes: vec4<u32>, a: vec4<u32>, b: vec4<u32>, y: vec4<u32>, count: u32 }
struct Params { batch: Axes, rows: Axes, columns: Axes, terms: Axes }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

const TILE = 16u;
var<workgroup> a_tile: array<array<f32, TILE>, TILE>;
var<workgroup> b_tile: array<array<f32, TILE>, TILE>;

// The four indices of position i, as NumPy's unravel_index gives them. Their dot product with strides is an offset.
fn unravel(i: u32, sizes: vec4<u32>) -> vec4<u32> {
    return i / vec4(sizes.y * sizes.z * sizes.w, sizes.z * sizes.w, sizes.w, 1u) % sizes;
}

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) t: vec3<u32>) {
    let column = unravel(id.x, params.columns.sizes);
    let row = unravel(id.y, params.rows.sizes);
    let batch = unravel(id.z, params.batch.sizes);
    let has_column = id.x < params.columns.count;
    let has_row = id.y < params.rows.count;
    let a_first = dot(batch, params.batch.a) + dot(row, params.rows.a);
    let b_first = dot(batch, params.batch.b) + dot(column, params.columns.b);

    let terms = params.terms;
    var sum = 0.0;
    for (var start = 0u; start < terms.count; start += TILE) {
        // Past an edge the tiles hold zeros, which add nothing to a sum.
        a_tile[t.y][t.x] = 0.0;
        b_tile[t.y][t.x] = 0.0;
        if has_row && start + t.x < terms.count {
            a_tile[t.y][t.x] = a[a_first + dot(unravel(start + t.x, terms.sizes), terms.a)];
        }
        if has_column && start + t.y < terms.count {
            b_tile[t.y][t.x] = b[b_first + dot(unravel(start + t.y, terms.sizes), terms.b)];
        }
        workgroupBarrier();  // the tiles are whole before any thread reads them
        for (var i = 0u; i < TILE; i++) {
            sum += a_tile[t.y][i] * b_tile[i][t.x];
        }
        workgroupBarrier();  // all have read them before the next ones are loaded
    }
    if has_row && has_column {
        y[dot(batch, params.batch.y) + dot(row, params.rows.y) + dot(column, params.columns.y)] = sum;
    }
}
