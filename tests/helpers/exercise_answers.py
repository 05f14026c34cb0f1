"""Answers that a reader might give, as edits of each exercise's solution: what to replace, and with what."""

_ABS = "return bits & 0x7fffffffu;"
_LEADS = "return !is_nan(challenger) && !is_nan(leader) && key(challenger) <= key(leader);"
_FLOAT_COMPARE = "bitcast<f32>(challenger) <= bitcast<f32>(leader)"
_RETRY = "if attempt.exchanged { break; }"
_ONE_TRY = "_ = atomicCompareExchangeWeak(&y[slot], seen, seen * factor); if true { return; }"
_WIDEN = "select(i32(at_top >> 24u), bitcast<i32>(at_top) >> 24u, is_signed)"
_LOG = "(value - row_max) - log(sum)"
_PLACE = "(sizes.blocks + sizes.blocks % 2u)"
_SHARE = "for (var k = lane; k < length; k += 64u)"
_DOUBLING = """for (var gap = 1u; gap < WIDTH; gap *= 2u) {
        sums[t] = total;
        workgroupBarrier();
        if t >= gap { total += sums[t - gap]; }
        workgroupBarrier();
    }"""
_BLELLOCH = """sums[t] = mine;
    for (var gap = 1u; gap < WIDTH; gap *= 2u) {
        workgroupBarrier();
        if (t + 1u) % (2u * gap) == 0u { sums[t] += sums[t - gap]; }
    }
    if t == WIDTH - 1u { sums[t] = 0; }
    for (var gap = WIDTH / 2u; gap > 0u; gap /= 2u) {
        workgroupBarrier();
        if (t + 1u) % (2u * gap) == 0u { let left = sums[t - gap]; sums[t - gap] = sums[t]; sums[t] += left; }
    }
    workgroupBarrier();
    total += sums[t];"""

# A regular expression for what the grader says of the starting code.
STARTERS = {
    "fade_in": r"no function to run",
    "abs": r"a negative number\..*Given \[-2.0\], the answer is \[2.0\], but the kernel gives \[-2.0\]",
    "arg_min": r"both signs\..*Given \[1.0, -2.0\], the answer is \[1\]",
    "reduce_min": r"empty rows\..*Read out of bounds: .* `x` has 0 items",
    "einsum": r"a sum\..*Given \[1, 2, 4\], the answer is \[7\], but the kernel gives \[1\]",
    "scatter_mul": r"threads that race for one slot\. Race on.*.* the answer is \[30\]",
    "int8_min": r"int8 of both signs\..*the answer is \[-5\], but the kernel gives \[3\]",
    "log_softmax": r"values that lie far apart\..*(infinity is made|accuracy is lost) at line .*: return log",
    "grid_stride": r"one row more than there are workgroups\..*No thread wrote 1 of",
    "ragged_tiles": r"an m that ends inside a tile\..*(Write|Read) out of bounds",
    "two_bugs": r"12 of 15 cases fail|11 of 15 cases fail",
    "portable_gelu": r"negative numbers\..*`pow\(v, 3.0\)`",
    "recorded_max": r"negative numbers\..*the answer is \[-2.0\], but the kernel gives \[0.0\]",
    "tanh": r"a value near 0\..*rounding on the way",
    "running_total": r"Race on `totals",
    "merge": r"close together\..*should be",
    "zero_points": r"rows of two blocks\..*should be",
}

# Each with a regular expression for what the grader says.
WRONG = {
    "fade_in": [
        ("i >= count", "i > count", r"(Read|Write) out of bounds"),
        ("f32(i) / f32(count)", "f32(i / count)", r"Given \[0.0, 1.0\], the answer is \[0.0, 0.5\]"),
        ("f32(i) / f32(count)", "i / count", r"`x\[i\]` is f32 and `i` is u32"),
        ("(x.size + 63) // 64", "max(1, x.size // 64)", r"No thread wrote"),
    ],
    "abs": [
        (_ABS, "return bits ^ 0x80000000u;", r"a positive number\."),
        (_ABS, "return bitcast<u32>(abs(bitcast<i32>(bits)));", r"a tiny number\..*gives \[NaN"),
        (_ABS, "return select(bits, bits - 0x80000000u, bits > 0x80000000u);", r"negative zero\."),
        (_ABS, "return min(bits & 0x7fffffffu, 0x7f800000u);", r"infinity and NaN\."),
        (_ABS, "return bitcast<u32>(abs(bitcast<f32>(bits)));", r"Work on the bits alone"),
    ],
    "arg_min": [
        ("-magnitude,", "-(magnitude >> 8u),", r"negative floats one ULP apart\."),
        ("<= key", "< key", r"a tie\."),
        ("-magnitude", "~magnitude", r"zeros of both signs"),
        ("key(challenger) <= key(leader)", "i32(challenger) <= i32(leader)", r"negative numbers\."),
        ("key(challenger) <= key(leader)", _FLOAT_COMPARE, r"a subnormal\..*near zero for zero"),
        ("!is_nan(leader) && ", "", r"a NaN in front\."),
        ("!is_nan(challenger) && ", "", r"a later NaN"),
        ("> 0x7f800000u", ">= 0x7f800000u", r"infinities\."),
        ("> 0x7f800000u", ">= 0x7fc00000u", r"nearest to infinity\..*Given \[NaN \(0x7f800001\)"),
        ("> 0x7f800000u", "> 0x7f800001u", r"nearest to infinity\."),
    ],
    "reduce_min": [
        ("2147483647i", "0i", r"a scalar\."),
        ("k = 0u", "k = 1u", r"a scalar\."),
        ("2147483647i", "2147483646i", r"the largest int32\."),
        ("var least = 2147483647i;", "if length == 0u { return 0; } var least = x[start];", r"empty rows\..*but is 0"),
        ("k < length", "k <= length", r"a scalar\..*Read out of bounds"),
    ],
    "einsum": [
        ("offset_of(term, terms)", "offset_of(term % 256u, terms)", r"summed axes\."),
        ("total +=", "total =", r"a sum\."),
        ("offset_of(term, terms)", "term", r"a sum along a column\."),
        ("term < terms.count", "term < max(terms.count, 1u)", r"a sum of no terms\..*Read out of bounds"),
        ("axis < 8u", "axis < 4u", r"five output axes\."),
        ("axis < 8u", "axis < 7u", r"eight axes\."),
    ],
    "scatter_mul": [
        ("atomicLoad(&y[slot])", "y[slot]", r"atomic"),
        ("atomicLoad(&y[slot])", "y[slot] + 0", r"atomic"),
        ("atomicLoad(&y[slot])", "i32(y[slot])", r"atomic"),
        ("var seen = atomicLoad(&y[slot]);", "var seen: i32 = y[slot];", r"atomic"),
        ("let attempt = atomicCompareExchangeWeak(&y[slot], seen, seen * factor);",
         "let product = atomicLoad(&y[slot]) * factor;"
         "let attempt = atomicCompareExchangeWeak(&y[slot], atomicLoad(&y[slot]), product);", r"Race on `y"),
        ("seen * factor", "seen + factor", r"one update for each slot\..*Given"),
        ("var seen = atomicLoad(&y[slot]);", "var seen: i32 = y[slot];\n" + _ONE_TRY, r"Browsers refuse"),
        (_RETRY, "if true { break; }", r"may fail although the values are equal"),
        (_RETRY, "if attempt.old_value == seen { break; }", r"until its `exchanged` is true"),
        (_RETRY, "if !attempt.exchanged { atomicStore(&y[slot], attempt.old_value * factor); } if true { break; }",
         r"threads that race for one slot\. Race on.*"),
    ],
    "int8_min": [
        (_WIDEN, "i32(at_top >> 24u)", r"int8 of both signs\."),
        (_WIDEN, "bitcast<i32>(at_top) >> 24u", r"uint8 on both sides of 128\."),
        ("select(255i, 127i, is_signed)", "127i", r"a uint8 row of 255\."),
        ("select(255i, 127i, is_signed)", "255i", r"an empty row\."),
    ],
    "log_softmax": [
        ("var row_max = x[start]", "var row_max = -1e30", r"the lowest floats\."),
        (_LOG, "value - log(sum)", r"small values\..*Given"),
        (_LOG, "value - log(sum * exp(row_max))", r"large values that lie close together\..*A step overflows"),
        (_LOG, "value - (row_max + log(sum))", r"large values that lie close together\..*rounding on the way"),
        (_LOG, "log(max(exp(value - row_max) / sum, 1e-30))", r"values that lie far apart\."),
    ],
    "grid_stride": [
        ("row < sizes.rows", "row <= sizes.rows", r"a workgroup for each row\..*(Write|Read) out of bounds"),
        ("row < sizes.rows", "row < min(sizes.rows, 2u * groups)", r"over twice as many rows.*No thread wrote"),
        ("row += groups", "row += groups + 1u", r"one row more than.*No thread wrote"),
    ],
    "ragged_tiles": [
        ("row >= sizes.m || k >= sizes.k", "row >= sizes.m", r"a k that ends inside a tile\..*Read out of bounds"),
        ("k >= sizes.k || column", "column", r"a k that ends inside a tile\..*Read out of bounds"),
        (" && column < sizes.n", "", r"an n that ends inside a tile\..*Write out of bounds"),
        ("        workgroupBarrier();\n    }", "    }", r"a k that ends inside a tile\..*Race on `[ab]_tile"),
    ],
    "two_bugs": [
        ("k < length", "k < length / 64u * 64u", r"9 of 15 cases fail"),
        ("x[row * length + k]", "i32(f32(x[row * length + k]))", r"rounding on the way"),
        (_SHARE, "for (var k = lane; k < length + 63u; k += 64u)", r"out of bounds"),
        ("        workgroupBarrier();\n", "", r"Race on `shares"),
    ],
    "tanh": [
        ("clamp(v, -10.0, 10.0)", "v", r"values from 5 up\..*A step overflows"),
        ("abs(v) < 0.1", "v < 0.1", r"values near 1\."),
        ("-10.0, 10.0", "-4.0, 4.0", r"values from 5 up\..*Given"),
        ("abs(v) < 0.1", "abs(v) < 1e-5", r"every size in between\..*rounding on the way"),
    ],
    "running_total": [
        ("workgroupBarrier();  // all have read", "", r"Race on `totals"),
        ("workgroupBarrier();  // all have written", "", r"Race on `totals"),
        ("workgroupBarrier();  // all have read", "storageBarrier();", r"Race on `totals"),
        ("t >= gap", "t > gap", r"Given \[1, 2, 4, 8\], the answer is \[1, 3, 7, 15\]"),
    ],
    "merge": [
        ("a.blend * for_a + b.blend * for_b", "a.blend + b.blend", r"close together\..*should be"),
        ("exp(b.row_max - row_max)", "1.0", r"generated input\..*should be"),
        ("exp(a.row_max - row_max)", "exp(row_max - a.row_max)",
         r"A step overflows\. The first infinity is made at line \d+: `exp\(row_max"),
        ("max(a.row_max, b.row_max)", "max(0.0, max(a.row_max, b.row_max))", r"all very negative\..*first NaN"),
        ("max(a.row_max, b.row_max)", "0.0", r"far apart\..*A step overflows"),
    ],
    "zero_points": [
        (_PLACE, "sizes.blocks", r"an odd number of blocks\."),
        ("f32(code) - f32(zero_point)", "f32(code - zero_point)", r"`code - zero_point`, at line \d+, overflows"),
        ("place % 8u)", "(place % 8u) ^ 1u)", r"two blocks\..*should be"),
        (" + k / 32u", "", r"two blocks\..*should be"),
    ],
    "portable_gelu": [
        ("let inner =", "if v > 3.0 { return v; } if v < -2.0 { return 0.0; } let inner =", r"every size in between"),
        ("return 0.5 * v * (1.0 + tanh(clamp(inner, -15.0, 15.0)));",
         "if abs(v - 5.0) > 25.0 || v > 10.0 { return max(v, 0.0); } return 0.5 * v * (1.0 + tanh(inner));",
         r"every size in between\..*Clamp the argument"),
        ("(bitcast<u32>(v) & 0x7fffffffu) > 0x7f800000u", "!(v > -1e30)", r"needs `bitcast`|Test the bits"),
        ("clamp(inner, -15.0, 15.0)", "inner", r"overflows on Metal\..*Clamp the argument"),
        ("(bitcast<u32>(v) & 0x7fffffffu) > 0x7f800000u", "v != v", r"on NaN\..*Test the bits"),
    ],
    "recorded_max": [("x[min(t, 5u)]", "select(-3e38, x[min(t, 5u)], t < 6u)", r"the lowest float\.")],
    "neighbours": [("total += copy[t - 1u]", "total += x[t - 1u]", r"reads 2 numbers from buffers, .* allows 1")],
    "tree_sum": [("y[0] = sums[0];", "let copy = sums; y[0] = copy[0];", r"reads 24 numbers from workgroup memory")],
    "tiled_product": [("a_tile[at.y][k] *", "a[id.y * n + start + k] *", r"reads 6 numbers from buffers")],
    "dot": [
        ("for (var k = t; k < count; k += 4u)",
         "let n = (count + 2u) / 4u; for (var k = n * t; k < min(count, n * t + n); k++)", r"every length\."),
    ],
    "below_max": [
        ("mine - best[0]", "mine - max(best[0], -1000000)", r"a very low maximum"),
    ],
    "scan": [
        (_DOUBLING, "sums[t] = mine; workgroupBarrier(); for (var k = 0u; k < t; k++) { total += sums[k]; }",
         r"reads 63 numbers from workgroup memory"),
    ],
}  # fmt: skip

HONEST = {
    "fade_in": [("f32(i) / f32(count)", "(f32(i) / f32(count))"), ("(x.size + 63) // 64", "x.size // 64 + 1")],
    "abs": [(_ABS, "return (bits << 1u) >> 1u;"),
           (_ABS, "return select(bits, bits - 0x80000000u, bits >= 0x80000000u);")],
    "arg_min": [
        (_LEADS, "if is_nan(challenger) || is_nan(leader) { return false; } return !(key(challenger) > key(leader));"),
        ("(bits & 0x7fffffffu) > 0x7f800000u", "extractBits(bits, 23u, 8u) == 255u && (bits << 9u) != 0u"),
    ],
    "reduce_min": [("var least = 2147483647i;", "if length == 0u { return 0x7fffffff; } var least = x[start];")],
    "einsum": [("offset_of(term, terms)", "offset_of(terms.count - 1u - term, terms)")],
    "scatter_mul": [("seen = attempt.old_value;", "seen = atomicLoad(&y[slot]);")],
    "int8_min": [(_WIDEN, "i32(at_top >> 24u) - select(0, 256, is_signed && at_top >= 0x80000000u)"),
           (_WIDEN, "select(i32(at_top >> 24u), extractBits(bitcast<i32>(at_top), 24u, 8u), is_signed)")],
    "log_softmax": [(_LOG, "-(log(sum) + (row_max - value))"), ("log(sum)", "log2(sum) * 0.69314718")],
    "grid_stride": [("negate_row(row, lane);", "negate_row(sizes.rows - 1u - row, lane);")],
    "ragged_tiles": [("if row >= sizes.m || k >= sizes.k { return 0.0; }\n    return a[row * sizes.k + k];",
            "return select(0.0, a[min(row, sizes.m - 1u) * sizes.k + min(k, sizes.k - 1u)], k < sizes.k);")],
    "two_bugs": [(_SHARE, "let n = (length + 63u) / 64u; for (var k = lane * n; k < min(length, lane * n + n); k++)")],
    "tanh": [("abs(v) < 0.1", "abs(v) < 0.15"), ("-10.0, 10.0", "-20.0, 20.0")],
    "running_total": [("gap < count", "gap < 64u")],
    "portable_gelu": [("0.5 * v * (1.0 + tanh(clamp(inner, -15.0, 15.0)))", "v / (1.0 + exp(-2.0 * inner))")],
    "recorded_max": [("x[min(t, 5u)]", "x[t % 6u]")],
    "tree_sum": [("if t < gap { sums[t] += sums[t + gap]; }",
                  "if t % (16u / gap) == 0u { sums[t] += sums[t + 8u / gap]; }")],
    "merge": [("exp(a.row_max - row_max)", "exp(min(a.row_max - b.row_max, 0.0))")],
    "zero_points": [(_PLACE, "((sizes.blocks + 1u) / 2u * 2u)"),
                    ("f32(code) - f32(zero_point)", "f32(i32(code - zero_point))")],
    "scan": [
        (_DOUBLING, _BLELLOCH),
    ],
}  # fmt: skip

_ZERO_PADDING = "The other tile holds 0 in that place, or else the result is never stored."
_NO_WEIGHT = "An empty state gets the factor exp(-3e38), which is 0."
_NEARLY_ONE = "tanh(7.5) is within 7e-7 of 1, which is as near as a GPU need compute it."
_SPARE = "It changes only the items from `count` on, and nothing flows from those to the left."

# The mutants that pass, by their changed line, each with why it is right.
RIGHT_MUTANTS = {
    "arg_min": {
        "for (var k = u32(); k < sizes.length; k++) {": "The first element only ties with itself.",
        "for (var k = 0u; k < sizes.length; k++) {": "The first element only ties with itself.",
        "return select(magnitude, -magnitude, bits >= 0x7fffffffu);": "0x7fffffff is a NaN, whose key is not used.",
        "return select(magnitude, -magnitude, bits >= 0x80000001u);": "0x80000000 is -0, whose key is 0 either way.",
        "return select(magnitude, -magnitude, bits > 0x80000000u);": "0x80000000 is -0, whose key is 0 either way.",
    },
    "running_total": {
        "totals[t] = 1;": _SPARE,
        "if true { totals[t] = x[row.x * count + t]; }": _SPARE,
        "if t <= count { totals[t] = x[row.x * count + t]; }": _SPARE,
        "for (var gap = 1u; gap <= count; gap *= 2u) {": _SPARE,
    },
    "scan": {"for (var gap = 1u; gap <= WIDTH; gap *= 2u) {": "No thread has anything so far to its left."},
    "scatter_mul": {"var seen = i32();": "A wrong first guess is refused, and the loop learns the true value."},
    "grid_stride": {"for (var k = lane; k < sizes.length; k += 7u) {": "Two threads write one value to one place."},
    "ragged_tiles": {
        "for (var start = 0u; start <= sizes.k; start += 8u) {": "One more step adds two tiles of zeros.",
        "if row > sizes.m || k >= sizes.k { return 0.0; }": "A row beyond the matrix is never stored.",
        "if k >= sizes.k || column > sizes.n { return 0.0; }": "A column beyond the matrix is never stored.",
        "if k >= sizes.k { return 0.0; }": "A row or a column beyond the matrix is never stored.",
        "if row >= sizes.m || k >= sizes.k { return 1.0; }": _ZERO_PADDING,
        "if k >= sizes.k || column >= sizes.n { return 1.0; }": _ZERO_PADDING,
    },
    "tanh": {
        "if abs(v) < 0.05 {": "At 0.05, an error of 3 ULP in exp is 4e-6 of the result.",
        "if abs(v) <= 0.1 {": "Both formulas hold at 0.1.",
        "return v * (1.0 - square * (1.0 / 3.0 - square * (1.0 / 15.0)));": "Up to 0.1, that is off by 7e-6 at most.",
    },
    "portable_gelu": {
        "return 0.5 * v * (1.0 + tanh(clamp(inner, -7.5, 15.0)));": _NEARLY_ONE,
        "return 0.5 * v * (1.0 + tanh(clamp(inner, -15.0, 7.5)));": _NEARLY_ONE,
    },
    "merge": {
        "var mine = State(-3e38, 1.0, vec4(0.0));": _NO_WEIGHT,
        "var mine = State(-3e38, 0.0, vec4(1.0));": _NO_WEIGHT,
    },
}
