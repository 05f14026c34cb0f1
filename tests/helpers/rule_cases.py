"""Shaders that break one rule of WGSL each, and their valid twins. None needs f16, which SwiftShader lacks."""

_SUM = "_ = subgroupAdd(t);"
_SUBGROUPS = "enable subgroups;"
_COPY = "fn copy(a: ptr<function, u32>, b: ptr<function, u32>) { *a = *b; }"
_SET = "fn give(p: ptr<function, u32>, v: u32) { *p = v; }"

# The declarations, the body, and words of the message.
REFUSED = [
    ("", "if t >= n { return; } workgroupBarrier();", "in place of the `return`"),
    ("", "for (var i = t; i < n; i += 64u) { storageBarrier(); }", "same number of iterations"),
    ("", "loop { workgroupBarrier(); if t > 3u { break; } }", "only some threads `break`"),
    ("", "if y[0] > 0u { workgroupBarrier(); }", "var<storage, read>"),
    ("", "if w > 0u { workgroupBarrier(); }", "workgroupUniformLoad"),
    (_SET, "var a = 0u; give(&a, t); if a > 0u { workgroupBarrier(); }", "`give` gets it as `v`"),
    ("", "var a = vec2(t, 0u); a.x = 0u; if a.y > 0u { workgroupBarrier(); }", "`a` depends"),
    ("", "_ = t > 0u && workgroupUniformLoad(&w) > 0u;", "decides the `&&`"),
    (_SUBGROUPS, f"if t < 9u {{ {_SUM} }}", "diagnostic(off, subgroup_uniformity)"),
    (_SUBGROUPS, "_ = subgroupShuffleXor(t, t & 3u);", "needs `t & 3u` to be the same"),
    ("diagnostic(off, subgroup_uniformity);", "if t < 9u { workgroupBarrier(); }", "workgroupBarrier"),
    ("", "_ = max(f32(t), -3.4028235e38);", "ends at -3.4028234663852886e+38"),
    ("", "_ = bitcast<f32>(0xff800000u);", "put its bits in a `let`"),
    ("", "y[0] = -1;", "-1 does not fit in u32"),
    ("", "y[0] >>= 32u;", "shifts by 32"),
    ("", "y[0] = t / (2u - 2u);", "divides by zero"),
    ("", "y[0] = 3u << 31u;", "overflows"),
    ("", "var a: array<u32, 4>; a[4] = t;", "which has 4 items"),
    ("", "y[0] = clamp(t, 2u, 1u);", "low bound"),
    ("", "y[0] = t & 63u | 1u;", "as in `(t & 63u)`"),
    ("", "y[0] = t << 1u + 1u;", "as in `(1u + 1u)`"),
    ("", "_ = t < 9u && t < 8u || t == 0u;", "needs brackets"),
    ("", _SUM, "enable subgroups;"),
    ("", "_ = f16(t);", "enable f16;"),
    ("", "_ = u64(t);", "only wgpu has 64-bit integers"),
    ("var<workgroup> sum: atomic<f32>;", "", "only wgpu has atomic floats"),
    ("var<workgroup> sum: atomic<u32>;", "var seen = sum;", "cannot hold atomic<u32>"),
    ("fn f(a: u32) -> u32 { if a == 1u { return 1u; } }", "", "without a `return`"),
    ("fn f() { f(); }", "", "no recursion"),
    ("", "break;", "body of a loop"),
    ("", "loop { y[0] = t; }", "no way out"),
    ("", "loop { if t > 0u { continue; } let a = 1; continuing { break if a > 0; } }", "skips the declaration"),
    ("", "switch t { case 1u { } }", "one `default`"),
    ("", "max(t, 1u);", "must be used"),
    (_COPY, "var a = 0u; copy(&a, &a);", "through two pointers"),
    ("fn put(p: ptr<workgroup, u32>) { *p = w; }", "put(&w);", "by its name"),
    ("override N = 4;", "var a: array<u32, N>;", "var<workgroup>"),
    ("override N = 4; const M = 2 * N;", "", "depends on an override"),
    ("@group(0) @binding(2) var<uniform> on: bool;", "", "Use a u32"),
    ("", "switch t { case u32 { } default { } }", "is a type"),
    ("", "y[0] = read;", "not declared"),
    ("", "let shared = t;", "reserved"),
]
VALID = [
    ("", "if t < n { y[t] = 1u; } workgroupBarrier();"),
    ("", "if group.x >= n { return; } for (var i = 0u; i < arrayLength(&y); i++) { storageBarrier(); }"),
    ("", "for (var i = t; i < n; i += 64u) { if i == 3u { break; } } workgroupBarrier();"),
    ("", "if workgroupUniformLoad(&w) > 0u { workgroupBarrier(); }"),
    (_SET, "var a = t; give(&a, n); if a > 0u { workgroupBarrier(); }"),
    ("", "switch t { case 0u { break; } default { y[t] = 1u; } } workgroupBarrier();"),
    (f"{_SUBGROUPS} diagnostic(off, subgroup_uniformity);", f"if t < 9u {{ {_SUM} }}"),
    (_SUBGROUPS, f"@diagnostic(warning, subgroup_uniformity) if t < 9u {{ {_SUM} }}"),
    (_SUBGROUPS, f"if subgroupMax(n) > 0u {{ {_SUM} }}"),
    ("", "let bits = 0xff800000u; _ = max(bitcast<f32>(bits), -3.4028234e38);"),
    ("", "y[0] = 0xffffffffu + 2u + u32(1 << 31) + u32(-1i) + u32(-1.0) + bitcast<u32>(-1);"),
    ("", "_ = false && 1 / 0 == 1;"),
    ("", "y[0] = (t & 63u) | (t << (1u + 1u)) | 1u; _ = t + 1u < n << 1u && t != 0u && true;"),
    (_COPY, "var a = 0u; var b = 1u; copy(&a, &b);"),
    ("override N = 4; alias Tile = array<u32, N>; var<workgroup> tile: Tile;", "tile[t] = 1u;"),
    ("fn f() -> u32 { loop { if w > 0u { return 1u; } } }", "f();"),
]


def source_of(declarations, body):
    return f"""{declarations}
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<uniform> n: u32;
        var<workgroup> w: u32;
        @compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) group: vec3u) {{ {body} }}"""
