"""Random shaders of which about half break a rule that browsers enforce. Chrome's compiler says which."""

import random
import re

_HEAD = """enable subgroups;
struct Pair { a: u32, b: u32 }
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@group(0) @binding(2) var<uniform> n: u32;
var<workgroup> w: u32;
var<workgroup> count: atomic<u32>;
var<private> own: u32;
"""
_LOCALS = "var a = 0u; var b = n; var s = Pair(); var v = array(0u, 1u); let p = &a; let q = &s.b;"
# A capital stands for one of its own forms. The first few of each need no further ones.
_FLOW = {
    "VALUE": [
        *("a", "b", "s.a", "v[0]", "*p", "*q", "n", "g", "1u", "x[a]", "v[b]", "SOURCE"),
        *("(VALUE + VALUE)", "min(VALUE, VALUE)", "workgroupUniformLoad(&w)", "subgroupMax(VALUE)", "CALL"),
    ],
    "SOURCE": ["t", "t", "t", "y[0]", "w", "own", "atomicAdd(&count, 1u)", "subgroupShuffle(n, 0u)"],
    "TEST": ["VALUE < n", "VALUE == 0u", "(VALUE < n && VALUE > 1u)", "(VALUE < n || VALUE > 1u)"],
    "PLACE": ["a", "b", "s.a", "v[0]", "*p", "*q", "v[VALUE]", "own"],
    "POINTER": ["&a", "&b", "p", "q", "&v[1]"],
    "SIMPLE": [
        *("PLACE = VALUE;", "PLACE = SOURCE;", "PLACE = 0u;", "PLACE += VALUE;", "s = Pair();", "_ = CALL;"),
        *("workgroupBarrier();", "_ = subgroupAdd(1u);", "_ = subgroupShuffleXor(1u, VALUE);", "JUMP"),
    ],
    "STATEMENT": [
        *("SIMPLE", "SIMPLE", "SIMPLE", "if TEST { JUMP }", "if TEST BLOCK"),
        "if TEST BLOCK else if TEST BLOCK else BLOCK",
        *("for (var i = VALUE; i < VALUE; i++) BODY", "while TEST BODY", "loop { BODY if TEST { break; } }"),
        "loop { BODY continuing { PLACE = VALUE; break if TEST; } }",
        "switch VALUE { case 0u BLOCK case 1u { if TEST { break; } SIMPLE } default BLOCK }",
        "@diagnostic(off, subgroup_uniformity) BLOCK",
    ],
}
_CONSTANTS = {
    "WHOLE": [
        *("0", "1", "-1", "31", "32", "2147483647", "2147483648", "0x7fffffffffffffff", "(-2147483648)"),
        *(f"(WHOLE {op} WHOLE)" for op in "+-*/%&"),
        *("(WHOLE << 31)", "(WHOLE >> 40)"),
    ],
    "INT": [
        *("i", "1i", "0i", "i32(WHOLE)", "-2147483647i", "i32(REAL)", "v[WHOLE]", "extractBits(i, UINT, UINT)"),
        *(f"(INT {op} INT)" for op in "+*/%"),
        *("(INT + WHOLE)", "(INT << UINT)", "(INT >> UINT)", "clamp(i, INT, INT)", "abs(INT)"),
    ],
    "UINT": [
        *("u", "0u", "1u", "16u", "31u", "32u", "u32(WHOLE)", "u32(INT)", "(UINT - UINT)", "(UINT << UINT)"),
        *("(UINT / UINT)", "pack2x16float(vec2(FLOAT))", "subgroupShuffle(u, UINT * 8u)", "subgroupBroadcast(u, UINT)"),
    ],
    "REAL": [
        *("0.0", "1.0", "-2.5", "1e30", "3.4028234e38", "3.4028235e38", "1e200", "1e-60"),
        *(f"(REAL {op} REAL)" for op in "+*/%"),
        *(f"{name}(REAL)" for name in ("sqrt", "log", "exp", "acos", "inverseSqrt", "atanh")),
    ],
    "FLOAT": [
        *("f", "0f", "2f", "f32(REAL)", "bitcast<f32>(0x7f800000u - UINT)", "(FLOAT * REAL)", "(FLOAT / FLOAT)"),
        *("pow(FLOAT, FLOAT)", "ldexp(FLOAT, INT * 8)", "smoothstep(FLOAT, FLOAT, f)", "quantizeToF16(FLOAT)"),
    ],
    "BITS": ["u", "u", "(BITS)", *(f"BITS {op} BITS" for op in ("+", "*", "&", "|", "^", "<<", ">>"))],
    "BOOL": ["c", "c", "(BOOL)", "BITS < BITS", *(f"BOOL {op} BOOL" for op in ("&&", "||", "&", "=="))],
}


def _control_flow(rng):
    def filled(form, depth, jumps, callees):
        def part(match):
            name, in_loop = match[0], [*jumps, "break;", "continue;"]
            if name in ("BLOCK", "BODY"):
                inner = " ".join(["STATEMENT" if depth > 0 else "SIMPLE"] * rng.randint(1, 2))
                return filled(f"{{ {inner} }}", depth - 1, in_loop if name == "BODY" else jumps, callees)
            if name == "JUMP":
                return rng.choice(jumps)
            if name == "CALL":
                call = f"f{rng.randrange(callees)}(POINTER, VALUE, g)" if callees else "n"
                return filled(call, -1, jumps, callees)
            forms = _FLOW[name][:12] if depth < 0 else _FLOW[name]
            return filled(rng.choice(forms), depth - (name == "VALUE"), jumps, callees)

        return re.sub("[A-Z]{4,}", part, form)

    last = rng.choice(["workgroupBarrier();", "_ = subgroupAdd(1u);", ""])
    helper = filled("b = *out; STATEMENT *out = VALUE; return VALUE;", 0, ["return b;"], 0)
    body = filled(f"STATEMENT STATEMENT if TEST {{ {last} }}", 1, ["return;"], 1)
    return f"""{_HEAD}
fn f0(out: ptr<function, u32>, t: u32, g: u32) -> u32 {{ {_LOCALS} {helper} }}
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32, @builtin(num_subgroups) g: u32) {{
{_LOCALS} {body} }}"""


def _expression(rng):
    def filled(form, depth):
        def part(match):
            forms = [each for each in _CONSTANTS[match[0]] if depth > 0 or not re.search("[A-Z]{3,}", each)]
            return filled(rng.choice(forms), depth - 1)

        return re.sub("[A-Z]{3,}", part, form)

    value = filled(rng.choice(["INT", "UINT", "FLOAT", "BITS", "BOOL"]), 3)
    return f"enable subgroups; fn f0(i: i32, u: u32, f: f32, c: bool, v: vec3i) {{ _ = {value}; }}"


def shader(seed):
    return (_expression if seed % 2 else _control_flow)(random.Random(seed))
