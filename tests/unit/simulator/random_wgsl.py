"""Random compute shaders whose results WGSL defines exactly. Every operand is read at run time, so none is folded."""

import random

THREADS, WORKGROUPS, OUTPUTS = 32, 2, 16
_HEAD = f"""
struct Pair {{ u: u32, v: vec4u, items: array<i32, 3> }}
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<storage, read_write> totals: array<atomic<u32>>;
var<workgroup> tile: array<Pair, {THREADS}>;
var<private> kept: u32;
"""
_LOCALS = """
    var i = bitcast<i32>(a) - 7; var j = bitcast<i32>(b ^ c); var v = vec4(a, b, c, a + b);
    var pairs = array(Pair(c, v.wzyx, array(i, j, i)), Pair()); var m = mat2x3f();
"""
_FORMS = {
    "U": [
        *(f"(U {op} U)" for op in "+-*/%&|^"),
        "(U << (U & 31u))",
        "(U >> (U & 31u))",
        "(~U)",
        *(f"{name}(U)" for name in ("countOneBits", "reverseBits", "firstLeadingBit", "firstTrailingBit")),
        "countLeadingZeros(U)",
        "min(U, U)",
        "select(U, U, B)",
        "extractBits(U, U % 16u, U % 16u)",
        "insertBits(U, U, U % 16u, U % 16u)",
        "bitcast<u32>(I)",
        "u32(B)",
        "dot(V, V)",
        "V[U % 4u]",
        "V.z",
        "pack4xU8(V)",
        "dot4U8Packed(U, U)",
        "u32(F * F + F)",
        "u32((m * vec2(F, F))[U % 3u])",
        "u32(dot(vec3(F) * m, vec2(F, 1.0)))",
        "pairs[U % 2u].v[U % 4u]",
    ],
    "I": [
        *(f"(I {op} I)" for op in "+-*/%&^"),
        "(I >> (U & 31u))",
        "max(I, I)",
        "sign(I)",
        "firstLeadingBit(I)",
        "extractBits(I, U % 16u, U % 16u)",
        "i32(U)",
        "dot4I8Packed(U, U)",
        "unpack4xI8(U).y",
        "pairs[U % 2u].items[U % 3u]",
    ],
    "V": ["(V + V)", "(V * U)", "(V ^ V)", "V.yxww", "vec4(V.xy, U, U)", "select(V, V, V < V)", "unpack4xU8(U)"],
    "B": ["(U < U)", "(I >= I)", "(U % 3u == 0u)", "(B && B)", "(B || B)", "(!B)", "any(V > V)", "(F < F)"],
    "F": ["f32(U % 16u)", "floor(f32(U % 64u) * 0.25)", "abs(f32(I % 8))"],  # small and whole, so sums are exact
}
_LEAVES = {
    "U": ["a", "b", "c", "kept", "pairs[1].u"],
    "I": ["i", "j"],
    "V": ["v", "pairs[0].v"],
    "B": ["(a < b)", "((c & 1u) == 0u)"],
    "F": ["f32(a & 7u)"],
}
_SIMPLE = [
    *(f"{name} {op}= U;" for name in ("a", "b", "c", "kept") for op in ("", "+", "^")),
    "i = I;",
    "j -= I;",
    "a++;",
    "v = V;",
    "v[U % 4u] = U;",
    "v.y *= U;",
    "pairs[U % 2u].items[U % 3u] = I;",
    "pairs[U % 2u] = Pair(U, V, array(I, I, I));",
    "pairs[0] = pairs[U % 2u];",
    "m[U % 2u] = vec3(F, F, F);",
    "{ let p = &pairs[U % 2u]; (*p).u += U; }",
    "atomicAdd(&totals[U % 4u], U);",
    "atomicMax(&totals[4u + U % 4u], U);",
]


class _Writer:
    def __init__(self, seed):
        self.random, self.functions, self.loops = random.Random(seed), 0, 0

    def filled(self, form, depth):
        pieces = []
        for at, letter in enumerate(form):
            is_hole = letter in _FORMS and not form[at - 1 : at].isalnum() and not form[at + 1 : at + 2].isalnum()
            if is_hole:
                deeper = depth > 0 and self.random.random() < 0.7
                letter = self.filled(self.random.choice((_FORMS if deeper else _LEAVES)[letter]), depth - 1)
            pieces.append(letter)
        return "".join(pieces)

    def block(self, depth, exits):
        statements = [self.statement(depth, exits) for _ in range(self.random.randint(1, 3))]
        if exits and self.random.random() < 0.4:
            leave = self.filled(f"if B {{ {self.random.choice(exits)} }}", 1)
            statements.insert(self.random.randrange(len(statements)), leave)
        return "{\n" + "\n".join(statements) + "\n}"

    def statement(self, depth, exits):
        kind = self.random.choice(["if", "for", "loop", "switch", "call", "", ""]) if depth else ""
        self.loops += 1
        k, in_loop = f"k{self.loops}", [*exits, "break;", "continue;"]
        if kind == "if":
            first, second, third = (self.block(depth - 1, exits) for _ in range(3))
            return f"if {self.filled('B', 2)} {first} else if {self.filled('B', 1)} {second} else {third}"
        if kind == "for":
            return f"for (var {k} = {self.filled('U % 4u', 1)}; {k} < 4u; {k}++) {self.block(depth - 1, in_loop)}"
        if kind == "loop":
            end = f"continuing {{ {k}++; break if {k} > {self.filled('U % 3u', 0)}; }}"
            return f"var {k} = 0u; loop {{ {self.block(depth - 1, in_loop)} {end} }}"
        if kind == "switch":
            first, second, third = (self.block(depth - 1, [*exits, "break;"]) for _ in range(3))
            return f"switch {self.filled('U % 5u', 1)} {{ case 0u, 3u {first} default {second} case 1u {third} }}"
        if kind == "call" and self.functions:
            return self.filled(f"{{ let r = f{self.random.randrange(self.functions)}(&b, U, U); a += r; }}", 1)
        return self.filled(self.random.choice(_SIMPLE), 2)

    def function(self):
        body = self.block(2, ["return U;"])
        self.functions += 1
        return f"""fn f{self.functions - 1}(out: ptr<function, u32>, first: u32, second: u32) -> u32 {{
            var a = first; var b = second; var c = *out; {_LOCALS} {body}
            *out = c + v.x; return a ^ b ^ u32(i); }}"""


def shader(seed):
    writer = _Writer(seed)
    return f"""{_HEAD} {writer.function()}
    @compute @workgroup_size({THREADS})
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {{
        var a = x[id.x * 3u]; var b = x[id.x * 3u + 1u]; var c = x[id.x * 3u + 2u]; kept = local; {_LOCALS}
        {writer.block(2, [])}
        tile[local] = pairs[a % 2u];
        workgroupBarrier();
        pairs[1] = tile[b % {THREADS}u];
        {writer.block(2, ["return;"])}
        var results = array(a, b, c, kept, u32(i), u32(j), v.x, v.y, v.z, v.w, pairs[0].u, pairs[1].u,
            pairs[0].v.y, pairs[1].v.w, u32(pairs[0].items[1] ^ pairs[1].items[2]), u32(m[0].y + m[1].z));
        for (var k = 0u; k < {OUTPUTS}u; k++) {{ y[id.x * {OUTPUTS}u + k] = results[k]; }}
    }}"""
