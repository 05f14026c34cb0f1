// Add of float32, with NumPy's broadcasting. Launch one thread for each element of y, 256 to a workgroup.
// An input that broadcasts along an axis has a stride of 0 there, so every step along it reads the same element.
//
// Not handled: more than four axes, after the host has merged neighbours that broadcast alike.
// A driver may flush subnormals to zero.

// `sizes` is y's shape, with 1 for an unused axis, and `count` is their product.
struct Params { sizes: vec4<u32>, a_strides: vec4<u32>, b_strides: vec4<u32>, count: u32 }

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

const WORKGROUP = 256u;

// The four indices of position i, as NumPy's unravel_index gives them. Their dot product with strides is an offset.
fn unravel(i: u32, sizes: vec4<u32>) -> vec4<u32> {
    return i / vec4(sizes.y * sizes.z * sizes.w, sizes.z * sizes.w, sizes.w, 1u) % sizes;
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let i = id.y * groups.x * WORKGROUP + id.x;  // one dimension holds only 65,535 workgroups
    if i >= params.count { return; }             // the last workgroup may have threads to spare
    let indices = unravel(i, params.sizes);
    y[i] = a[dot(indices, params.a_strides)] + b[dot(indices, params.b_strides)];
}
