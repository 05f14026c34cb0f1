"""Kernels as a user would write them."""

import wgpulab as wl

DOUBLE = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&y) {
        y[id.x] = 2.0 * x[id.x];
    }
}
"""

ENDLESS = DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", "while x[0] < 5.0 { y[id.x] += 1.0; }")


def row_kernel(op, body, x_type="f32", y_type="f32"):
    """One thread for each row of a matrix. The body sees `row`, `base` and `n`."""
    source = f"""
        struct Sizes {{ rows: u32, n: u32 }}
        @group(0) @binding(0) var<storage, read> x: array<{x_type}>;
        @group(0) @binding(1) var<storage, read_write> y: array<{y_type}>;
        @group(0) @binding(2) var<uniform> sizes: Sizes;
        @compute @workgroup_size(1)
        fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
            let row = id.x;
            let n = sizes.n;
            let base = row * n;
            if row >= sizes.rows {{ return; }}
            {body}
        }}"""
    return wl.Kernel(source).as_op(op, lambda x: {"workgroups": min(len(x), 65535), "rows": len(x), "n": x.shape[1]})
