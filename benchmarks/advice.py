"""Whether wl.profile's advice pays: each kernel beside the one that follows it. Run it on a real GPU."""

import sys

import wgpulab as wl

_PRODUCT = """\
@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;
"""
_MAIN = "fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) t: vec3u) {"
NAIVE_PRODUCT = f"""{_PRODUCT}
@compute @workgroup_size(16, 16)
{_MAIN}
    let row = id.ROW;
    let column = id.COLUMN;
    var sum = 0.0;
    for (var k = 0u; k < n; k++) {{
        sum += a[row * n + k] * b[k * n + column];
    }}
    y[row * n + column] = sum;
}}"""
TILED_PRODUCT = f"""{_PRODUCT}
var<workgroup> left: array<array<f32, 16>, 16>;
var<workgroup> right: array<array<f32, PITCH>, 16>;

@compute @workgroup_size(16, 16)
{_MAIN}
    var sum = 0.0;
    for (var start = 0u; start < n; start += 16u) {{
        left[t.y][t.x] = a[id.y * n + start + t.x];
        right[t.x][t.y] = b[(start + t.y) * n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) {{
            sum += left[t.y][k] * right[t.x][k];
        }}
        workgroupBarrier();
    }}
    y[id.y * n + id.x] = sum;
}}"""
_STORE = "for (var i = 0u; i < 16u; i++) { y[(4u * id.y + i / 4u) * n + 4u * id.x + i % 4u] = sums[i / 4u][i % 4u]; }"
_OUTER_PRODUCT = "sums += mat4x4f(u.x * v, u.y * v, u.z * v, u.w * v);"
BLOCKED_PRODUCT = f"""{_PRODUCT}
@compute @workgroup_size(16, 16)
{_MAIN}
    var sums = mat4x4f();
    for (var k = 0u; k < n; k++) {{
        let i = 4u * id.y * n + k;
        let j = k * n + 4u * id.x;
        let u = vec4(a[i], a[i + n], a[i + 2u * n], a[i + 3u * n]);
        let v = vec4(b[j], b[j + 1u], b[j + 2u], b[j + 3u]);
        {_OUTER_PRODUCT}
    }}
    {_STORE}
}}"""
BLOCKED_TILED_PRODUCT = f"""{_PRODUCT}
var<workgroup> left: array<array<vec4f, 16>, 16>;
var<workgroup> right: array<array<vec4f, 16>, 16>;

@compute @workgroup_size(16, 16)
{_MAIN}
    var sums = mat4x4f();
    for (var start = 0u; start < n; start += 16u) {{
        let i = 4u * id.y * n + start + t.x;
        let j = (start + t.y) * n + 4u * id.x;
        left[t.y][t.x] = vec4(a[i], a[i + n], a[i + 2u * n], a[i + 3u * n]);
        right[t.y][t.x] = vec4(b[j], b[j + 1u], b[j + 2u], b[j + 3u]);
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) {{
            let u = left[t.y][k];
            let v = right[k][t.x];
            {_OUTER_PRODUCT}
        }}
        workgroupBarrier();
    }}
    {_STORE}
}}"""

_TRANSPOSE = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
"""
_TILE_MAIN = "fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) t: vec3u) {"
NAIVE_TRANSPOSE = f"""{_TRANSPOSE}
@compute @workgroup_size(32, 8)
{_TILE_MAIN}
    let corner = 32u * group.xy;
    for (var i = t.y; i < 32u; i += 8u) {{
        y[(corner.x + t.x) * n + corner.y + i] = x[(corner.y + i) * n + corner.x + t.x];
    }}
}}"""
TILED_TRANSPOSE = f"""{_TRANSPOSE}
var<workgroup> tile: array<array<f32, PITCH>, 32>;

@compute @workgroup_size(32, 8)
{_TILE_MAIN}
    let corner = 32u * group.xy;
    for (var i = t.y; i < 32u; i += 8u) {{
        tile[i][t.x] = x[(corner.y + i) * n + corner.x + t.x];
    }}
    workgroupBarrier();
    for (var i = t.y; i < 32u; i += 8u) {{
        y[(corner.x + i) * n + corner.y + t.x] = tile[t.x][i];
    }}
}}"""


def _kernel(op: str, source: str, tile: int, **defines: object) -> wl.Kernel:
    """It takes square matrices whose side is a multiple of its tile's."""
    return wl.Kernel(source, defines=defines).as_op(op, lambda x: {"workgroups": (len(x) // tile,) * 2, "n": len(x)})


KERNELS = {
    "product by columns": _kernel("MatMul", NAIVE_PRODUCT, 16, ROW="x", COLUMN="y"),
    "naive product": _kernel("MatMul", NAIVE_PRODUCT, 16, ROW="y", COLUMN="x"),
    "blocked product": _kernel("MatMul", BLOCKED_PRODUCT, 64),
    "tiled product": _kernel("MatMul", TILED_PRODUCT, 16, PITCH=16),
    "padded product": _kernel("MatMul", TILED_PRODUCT, 16, PITCH=17),
    "blocked tiled product": _kernel("MatMul", BLOCKED_TILED_PRODUCT, 64),
    "naive transpose": _kernel("Transpose", NAIVE_TRANSPOSE, 32),
    "tiled transpose": _kernel("Transpose", TILED_TRANSPOSE, 32, PITCH=32),
    "padded transpose": _kernel("Transpose", TILED_TRANSPOSE, 32, PITCH=33),
}
# For each kernel, this is the one that takes the first advice of its profile.
ADVISED = {
    "product by columns": "naive product",
    "naive product": "blocked product",
    "tiled product": "padded product",
    "padded product": "blocked tiled product",
    "naive transpose": "padded transpose",
    "tiled transpose": "padded transpose",
}


def shape_of(name: str, side: int) -> list[tuple[int, int]]:
    return [(side, side)] * (2 if "product" in name else 1)


if __name__ == "__main__":
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 2048
    sides = {name: side if "product" in name else 2 * side for name in KERNELS}
    profiles = {name: wl.profile(kernel, shape=shape_of(name, sides[name])) for name, kernel in KERNELS.items()}
    for before, after in ADVISED.items():
        assert wl.check(KERNELS[after], shape=shape_of(after, 128)).ok
        print(f"{before} to {after}, at {sides[before]}: {profiles[before].compare(profiles[after]).summary}")
        print(f"    {profiles[before].advice[0]}")
