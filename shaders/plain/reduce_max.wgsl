// ReduceMax of float32. x is [outer, length, inner], and y is [outer, inner].
// Launch one workgroup for each row, which is the `length` elements that give one output.
// It compares the floats' bits as integers, because max() on floats may drop a NaN or flush a subnormal.
//
// Not handled: axes that are not neighbours. A few very long rows leave most of the GPU idle.

struct Params { rows: u32, length: u32, inner: u32 }

@group(0) @binding(0) var<storage, read> x: array<u32>;  // the floats' bits
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<uniform> params: Params;

const WORKGROUP = 256u;
const SIGN = 0x80000000u;
const INFINITY = 0x7f800000u;
var<workgroup> partial: array<u32, WORKGROUP>;

// An integer that sorts as the float does. A NaN sorts highest, so it reaches the output.
fn key_of(bits: u32) -> u32 {
    if (bits & ~SIGN) > INFINITY { return 0xffffffffu; }
    return select(bits | SIGN, ~bits, bits >= SIGN);
}

fn bits_of(key: u32) -> u32 {
    return select(~key, key & ~SIGN, key >= SIGN);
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

    var top = key_of(SIGN | INFINITY);  // the maximum of an empty row is minus infinity
    for (var i = t; i < params.length; i += WORKGROUP) {
        top = max(top, key_of(x[first + i * params.inner]));
    }
    partial[t] = top;
    workgroupBarrier();

    // Each step halves the keys that are left. The barrier makes one step's writes visible to the next.
    for (var stride = WORKGROUP / 2u; stride > 0u; stride /= 2u) {
        if t < stride { partial[t] = max(partial[t], partial[t + stride]); }
        workgroupBarrier();
    }
    if t == 0u { y[row] = bits_of(partial[0]); }
}
