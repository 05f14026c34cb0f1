// Transpose of float32, as a batch of matrices that are turned. Their columns are x's last axis, their rows are
// the axis that comes last in y, and the other axes are the batch.
// Launch (columns / 16, rows / 16, batch) workgroups, rounded up. Each turns a tile in workgroup memory,
// so that neighbouring threads both read and write neighbouring elements, which memory serves fastest.
//
// Not handled: more than four batch axes. If x's last axis stays last, the result is right but the tile gains nothing.

struct Params {
    batch_sizes: vec4<u32>, x_batch_strides: vec4<u32>, y_batch_strides: vec4<u32>,  // an unused axis has size 1
    rows: u32, columns: u32, x_row_stride: u32, y_row_stride: u32, y_column_stride: u32,
}

// Moved as bits, since a driver may change a NaN or a subnormal that passes through an f32.
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<uniform> params: Params;

const TILE = 16u;
// The spare column spreads each column of the tile over the memory's banks, so threads do not queue to read it.
var<workgroup> tile: array<array<u32, TILE + 1u>, TILE>;

// The four indices of position i, as NumPy's unravel_index gives them. Their dot product with strides is an offset.
fn unravel(i: u32, sizes: vec4<u32>) -> vec4<u32> {
    return i / vec4(sizes.y * sizes.z * sizes.w, sizes.z * sizes.w, sizes.w, 1u) % sizes;
}

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) t: vec3<u32>) {
    let batch = unravel(group.z, params.batch_sizes);

    var row = group.y * TILE + t.y;
    var column = group.x * TILE + t.x;
    if row < params.rows && column < params.columns {
        tile[t.y][t.x] = x[dot(batch, params.x_batch_strides) + row * params.x_row_stride + column];
    }
    workgroupBarrier();

    // t.x and t.y swap roles, so each thread writes an element that another has read.
    row = group.y * TILE + t.x;
    column = group.x * TILE + t.y;
    if row < params.rows && column < params.columns {
        let at = dot(batch, params.y_batch_strides) + row * params.y_row_stride + column * params.y_column_stride;
        y[at] = tile[t.x][t.y];
    }
}
