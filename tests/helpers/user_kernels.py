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


def small_kernel(buffers, body, size=1, before="", **keywords):
    """`buffers` is as in "x:f32 +y:f32", where + marks one that is written. The body sees `i`, `t` and `group`."""
    lines = ["enable f16;" * ("f16" in buffers + body), before]
    for at, (name, kind) in enumerate(each.split(":") for each in buffers.split()):
        access = "read_write" if name[0] == "+" else "read"
        lines.append(f"@group(0) @binding({at}) var<storage, {access}> {name.lstrip('+')}: array<{kind}>;")
    built_ins = "@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32"
    lines.append(f"@compute @workgroup_size({size}) fn main({built_ins}, @builtin(workgroup_id) group: vec3u) {{")
    return wl.Kernel("\n".join([*lines, "let i = id.x;", body, "}"]), **keywords)


def each_element(expression, takes="f32", gives="f32"):
    """The expression sees the element as `v`."""
    return small_kernel(f"x:{takes} +y:{gives}", f"if i < arrayLength(&y) {{ let v = x[i]; y[i] = {expression}; }}", 64)
