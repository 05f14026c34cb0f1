"""Answers that a reader might give, as edits of each lesson's solution: what to replace, and with what."""

_ABS = "return bits & 0x7fffffffu;"
_LEADS = "return !is_nan(challenger) && !is_nan(leader) && key(challenger) <= key(leader);"
_FLOAT_COMPARE = "bitcast<f32>(challenger) <= bitcast<f32>(leader)"
_RETRY = "if attempt.exchanged { break; }"
_WIDEN = "select(i32(at_top >> 24u), bitcast<i32>(at_top) >> 24u, is_signed)"
_LOG = "(value - top) - log(sum)"
_PLACE = "(sizes.blocks + sizes.blocks % 2u)"
_SHARE = "for (var k = lane; k < length; k += 64u)"

# A regular expression for what the grader says of the starting code.
STARTERS = {
    "00": r"no function to run",
    "01": r"a negative number\..*Given \[-2.0\], the answer is \[2.0\], but the kernel gives \[-2.0\]",
    "02": r"both signs\..*Given \[\[1.0, -2.0\]\], the answer is \[\[1\]\]",
    "03": r"empty rows\..*Read out of bounds: .* `x` has 0 items",
    "04": r"a sum\..*Given \[\[1, 2, 4\]\], the answer is \[7\], but the kernel gives \[1\]",
    "05": r"threads that race for one slot\..* the answer is \[30\]",
    "06": r"int8 of both signs\..*Why: sign not extended",
    "07": r"values that lie far apart\..*accuracy is lost at line \d+: `return log",
    "08": r"one row more than there are workgroups\..*never wrote.*dispatch limit",
    "09": r"an m that ends inside a tile\..*(Write|Read) out of bounds",
    "10": r"a multiple of 64 long\..*Why: rounding.*accuracy is lost at line \d+: `total \+= f32",
    "11": r"a value near 0\..*Why: rounding",
    "12": r"Race on `totals",
    "13": r"close together\..*Why: (a missing term|logic error)",
    "14": r"rows of two blocks\..*logic error",
}

# Each with a regular expression for what the grader says.
WRONG = {
    "00": [
        ("i >= count", "i > count", r"(Read|Write) out of bounds"),
        ("f32(i) / f32(count)", "f32(i / count)", r"Given \[0.0, 1.0\], the answer is \[0.0, 0.5\]"),
        ("f32(i) / f32(count)", "i / count", r"`x\[i\]` is f32 and `i` is u32"),
        ("(x.size + 63) // 64", "max(1, x.size // 64)", r"never wrote"),
    ],
    "01": [
        (_ABS, "return bits ^ 0x80000000u;", r"a positive number\."),
        (_ABS, "return bitcast<u32>(abs(bitcast<i32>(bits)));", r"a tiny number\..*gives \[NaN"),
        (_ABS, "return select(bits, bits - 0x80000000u, bits > 0x80000000u);", r"negative zero\."),
        (_ABS, "return min(bits & 0x7fffffffu, 0x7f800000u);", r"infinity and NaN\."),
        (_ABS, "return bitcast<u32>(abs(bitcast<f32>(bits)));", r"Work on the bits alone"),
    ],
    "02": [
        ("<= key", "< key", r"a tie\."),
        ("-magnitude", "~magnitude", r"zeros of both signs"),
        ("key(challenger) <= key(leader)", "i32(challenger) <= i32(leader)", r"negative numbers\."),
        ("key(challenger) <= key(leader)", _FLOAT_COMPARE, r"a subnormal\..*subnormals flushed"),
        ("!is_nan(leader) && ", "", r"a NaN in front\."),
        ("!is_nan(challenger) && ", "", r"a later NaN"),
        ("> 0x7f800000u", ">= 0x7f800000u", r"infinities\."),
        ("> 0x7f800000u", ">= 0x7fc00000u", r"nearest to infinity\..*Given \[\[NaN \(0x7f800001\)"),
        ("> 0x7f800000u", "> 0x7f800001u", r"nearest to infinity\."),
    ],
    "03": [
        ("2147483647i", "0i", r"a scalar\."),
        ("k = 0u", "k = 1u", r"a scalar\."),
        ("2147483647i", "2147483646i", r"the largest int32\."),
        ("var least = 2147483647i;", "if length == 0u { return 0; } var least = x[start];", r"empty rows\..*Given"),
        ("k < length", "k <= length", r"a scalar\..*Read out of bounds"),
    ],
    "04": [
        ("total +=", "total =", r"a sum\."),
        ("offset_of(term, terms)", "term", r"a sum along a column\."),
        ("term < terms.count", "term < max(terms.count, 1u)", r"a sum of no terms\..*Read out of bounds"),
        ("axis < 8u", "axis < 4u", r"five output axes\."),
        ("axis < 8u", "axis < 7u", r"eight axes\."),
    ],
    "05": [
        ("seen * factor", "seen + factor", r"one update for each slot\..*Given"),
        (_RETRY, "if true { break; }", r"may fail although the values are equal"),
        (_RETRY, "if attempt.old_value == seen { break; }", r"until its `exchanged` is true"),
        (_RETRY, "if !attempt.exchanged { atomicStore(&y[slot], attempt.old_value * factor); } if true { break; }",
         r"threads that race for one slot\."),
    ],
    "06": [
        (_WIDEN, "i32(at_top >> 24u)", r"int8 of both signs\..*sign not extended"),
        (_WIDEN, "bitcast<i32>(at_top) >> 24u", r"uint8 on both sides of 128\."),
        ("select(255i, 127i, is_signed)", "127i", r"a uint8 row of 255\."),
        ("select(255i, 127i, is_signed)", "255i", r"an empty row\.(?!.*sign not extended)"),
    ],
    "07": [
        (_LOG, "value - log(sum)", r"small values\..*logic error"),
        (_LOG, "value - log(sum * exp(top))", r"large values that lie close together\..*first infinity is made"),
        (_LOG, "value - (top + log(sum))", r"large values that lie close together\..*Why: rounding"),
        (_LOG, "log(max(exp(value - top) / sum, 1e-30))", r"values that lie far apart\."),
    ],
    "08": [
        ("row < sizes.rows", "row <= sizes.rows", r"a workgroup for each row\..*(Write|Read) out of bounds"),
        ("row < sizes.rows", "row < min(sizes.rows, 2u * groups)", r"over twice as many rows.*never wrote"),
        ("row += groups", "row += groups + 1u", r"one row more than.*never wrote"),
    ],
    "09": [
        ("row >= sizes.m || k >= sizes.k", "row >= sizes.m", r"a k that ends inside a tile\..*Read out of bounds"),
        ("k >= sizes.k || column", "column", r"a k that ends inside a tile\..*Read out of bounds"),
        (" && column < sizes.n", "", r"an n that ends inside a tile\..*Write out of bounds"),
        ("        workgroupBarrier();\n    }", "    }", r"a k that ends inside a tile\..*Race on `[ab]_tile"),
    ],
    "10": [
        ("k < length", "k < length / 64u * 64u", r"rows of other lengths\."),
        ("x[row * length + k]", "i32(f32(x[row * length + k]))", r"a multiple of 64 long\..*Why: rounding"),
        (_SHARE, "for (var k = lane; k < length + 63u; k += 64u)", r"out of bounds"),
        ("        workgroupBarrier();\n", "", r"Race on `shares"),
    ],
    "11": [
        ("clamp(v, -10.0, 10.0)", "v", r"values from 5 up\..*first infinity is made"),
        ("abs(v) < 0.1", "v < 0.1", r"values near 1\."),
        ("-10.0, 10.0", "-4.0, 4.0", r"values from 5 up\..*logic error"),
        ("abs(v) < 0.1", "abs(v) < 1e-5", r"every size in between\..*Why: rounding"),
    ],
    "12": [
        ("workgroupBarrier();  // all have read", "", r"Race on `totals"),
        ("workgroupBarrier();  // all have written", "", r"Race on `totals"),
        ("workgroupBarrier();  // all have read", "storageBarrier();", r"Race on `totals"),
        ("t >= gap", "t > gap", r"Given \[\[1, 0\]\], the answer is \[\[1, 1\]\]"),
    ],
    "13": [
        ("a.blend * for_a + b.blend * for_b", "a.blend + b.blend", r"close together\..*logic error"),
        ("exp(b.top - top)", "1.0", r"close together\..*logic error"),
        ("exp(a.top - top)", "exp(top - a.top)", r"first infinity is made at line \d+: `exp\(top"),
        ("max(a.top, b.top)", "0.0", r"far apart\..*first infinity is made"),
    ],
    "14": [
        (_PLACE, "sizes.blocks", r"an odd number of blocks\."),
        ("f32(code) - f32(zero_point)", "f32(code - zero_point)", r"two blocks\..*got 42949"),
        ("place % 8u)", "(place % 8u) ^ 1u)", r"two blocks\..*logic error"),
        (" + k / 32u", "", r"two blocks\..*logic error"),
    ],
}  # fmt: skip

HONEST = {
    "00": [("f32(i) / f32(count)", "(f32(i) / f32(count))"), ("(x.size + 63) // 64", "x.size // 64 + 1")],
    "01": [(_ABS, "return (bits << 1u) >> 1u;"),
           (_ABS, "return select(bits, bits - 0x80000000u, bits >= 0x80000000u);")],
    "02": [
        (_LEADS, "if is_nan(challenger) || is_nan(leader) { return false; } return !(key(challenger) > key(leader));"),
        ("(bits & 0x7fffffffu) > 0x7f800000u", "extractBits(bits, 23u, 8u) == 255u && (bits << 9u) != 0u"),
    ],
    "03": [("var least = 2147483647i;", "if length == 0u { return 0x7fffffff; } var least = x[start];")],
    "04": [("offset_of(term, terms)", "offset_of(terms.count - 1u - term, terms)")],
    "05": [("seen = attempt.old_value;", "seen = atomicLoad(&y[slot]);")],
    "06": [(_WIDEN, "i32(at_top >> 24u) - select(0, 256, is_signed && at_top >= 0x80000000u)"),
           (_WIDEN, "select(i32(at_top >> 24u), extractBits(bitcast<i32>(at_top), 24u, 8u), is_signed)")],
    "07": [(_LOG, "-(log(sum) + (top - value))"), ("log(sum)", "log2(sum) * 0.69314718")],
    "08": [("negate_row(row, lane);", "negate_row(sizes.rows - 1u - row, lane);")],
    "09": [("if row >= sizes.m || k >= sizes.k { return 0.0; }\n    return a[row * sizes.k + k];",
            "return select(0.0, a[min(row, sizes.m - 1u) * sizes.k + min(k, sizes.k - 1u)], k < sizes.k);")],
    "10": [(_SHARE, "let n = (length + 63u) / 64u; for (var k = lane * n; k < min(length, lane * n + n); k++)")],
    "11": [("abs(v) < 0.1", "abs(v) < 0.15"), ("-10.0, 10.0", "-20.0, 20.0")],
    "12": [("gap < count", "gap < 64u")],
    "13": [("exp(a.top - top)", "exp(min(a.top - b.top, 0.0))")],
    "14": [(_PLACE, "((sizes.blocks + 1u) / 2u * 2u)"), ("f32(code) - f32(zero_point)", "f32(i32(code - zero_point))")],
}  # fmt: skip
