"""Shapes, dtypes and values as people type and paste them."""

import contextlib
import json
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.cli.common import line_of
from wgpulab.core import dtypes, shapes
from wgpulab.numerics import array_text, bits, pasted, values
from wgpulab.ops import OPS, find_op

SHAPES = st.lists(st.integers(0, 99), max_size=4).map(tuple)
ARRAYS = arrays.arrays(
    st.sampled_from([dtype.numpy for dtype in dtypes.ALL if dtype != dtypes.BFLOAT16 and not dtype.is_small]),
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=3),
)


def assert_same(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape) and bits.same_bits(got, want).all()


@given(
    shape=SHAPES, separator=st.sampled_from(["x", " X ", "×", "*", ",", ", ", " "]), ends=st.sampled_from(["()", "[]"])
)
def test_a_shape_comes_back_however_it_is_typed(shape, separator, ends):
    joined = separator.join(map(str, shape))
    for text in (joined or "scalar", ends[0] + joined + ends[1], repr(shape), f"torch.Size({list(shape)})"):
        assert shapes.parse(text) == shape and shapes.parse_several(text) == (shape,)


@given(several=st.lists(SHAPES, min_size=1, max_size=3))
def test_several_shapes_come_back_as_python_prints_them(several):
    for text in (repr(several), " ".join(map(repr, several)), "; ".join(map(shapes.to_text, several))):
        assert shapes.parse_several(text) == tuple(several)


@pytest.mark.parametrize(
    "spec", ["1,024", "4x1,500", "4x1 500", "2.5", "2x", "2,,3", "", "Nx3", "(2, 3", {2, 3}, b"23", range(10**9)]
)
def test_an_ambiguous_shape_is_refused(spec):
    with pytest.raises(wl.Error, match="is not a shape"):
        shapes.parse_several(spec)


@pytest.mark.parametrize(
    "spec",
    [
        "f16",
        "FP16",
        " half ",
        "np.float16",
        "torch.half",
        "dtype('float16')",
        "tensor(float16)",
        np.half,
        np.dtype(">f2"),
    ],
)
def test_a_dtype_has_many_names(spec):
    assert dtypes.parse(spec) == dtypes.FLOAT16


@pytest.mark.parametrize("spec", ["int", "f8", "", None, 7, np.floating, "complex64"])
def test_an_unclear_dtype_is_refused(spec):
    with pytest.raises(wl.Error, match="Unknown dtype"):
        dtypes.parse(spec)


@given(name=st.sampled_from(list(OPS)), prefix=st.sampled_from(["", "ai.onnx.", " "]), data=st.data())
def test_an_op_is_found_in_any_case(name, prefix, data):
    prefix = "" if "." in name else prefix  # it has its domain already
    typed = "".join(data.draw(st.sampled_from([letter.lower(), letter.upper()])) for letter in prefix + name)
    assert find_op(typed).key == name


@given(x=ARRAYS, show=st.sampled_from([repr, str, lambda x: repr(x.tolist()), lambda x: json.dumps(x.tolist())]))
def test_printed_values_come_back(x, show):
    with np.printoptions(floatmode="unique", threshold=sys.maxsize, linewidth=30):
        assert_same(array_text.parse(show(x), dtypes.of(x)), x)


@given(dtype=st.sampled_from(dtypes.ALL), data=st.data())
def test_hex_gives_those_very_bits(dtype, data):
    patterns = data.draw(st.lists(st.integers(0, 1 if dtype == dtypes.BOOL else dtype.mask), max_size=5))
    assert bits.bits_of(values.parse([f"0X{each:X}" for each in patterns], dtype)).tolist() == patterns


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("nan, -Infinity, 1e-40, −0", np.float32([np.nan, -np.inf, 1e-40, -0.0])),
        ('["NaN", "-Infinity", 1]', np.float32([np.nan, -np.inf, 1])),
        ("(float('nan'), -np.inf, math.inf, -∞,)", np.float32([np.nan, -np.inf, np.inf, -np.inf])),
        ("[0x00000001 0x3f800000]", np.float32([1e-45, 1])),
        ("[0, -0]", np.float32([0, -0.0])),
        ("[np.float16(1.5), np.float16(nan)]", np.float16([1.5, np.nan])),
        ("tensor([[1., 2.]], device='cuda:0', dtype=torch.float16)", np.float16([[1, 2]])),
        ("array([], shape=(0, 3), dtype=int8)", np.zeros((0, 3), np.int8)),
        ("np.array(7, dtype='u8')", np.array(7, np.uint8)),
        ("# saved\r\n1\t2\r\n3\t9007199254740993\r\n", np.int64([[1, 2], [3, 2**53 + 1]])),
        ("1.5;2\n\n3;4;\n;", np.float32([[1.5, 2], [3, 4]])),
        ("1 2\n3 4", np.int64([[1, 2], [3, 4]])),
        ("1 2; 3 4", np.int64([[1, 2], [3, 4]])),
        ("[1, 2; 3, 4]", np.int64([[1, 2], [3, 4]])),
        ("[1 2]\n[3 4]", np.int64([[1, 2], [3, 4]])),
        ("1, 2,\n3, 4,", np.int64([[1, 2], [3, 4]])),
        ("0\t1\r\n1,5\t-2,25E-01\r\n", np.float32([[0, 1], [1.5, -0.225]])),
        ("a\tb (m)\n1,234.5\tTRUE\n2\t3", np.float32([[1234.5, 1], [2, 3]])),
        ("[ True False]", np.array([True, False])),
        ("f16: [[0x3c00], [2]]", np.float16([[1], [2]])),
        ("i8:2x1:1.0 -2", np.int8([[1], [-2]])),
    ],
)
def test_pasted_values_and_their_dtype(text, want):
    assert_same(array_text.parse(text), want)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (repr(np.arange(2000)), "values that were not printed"),
        ("[[1, 2], [3]]", r"rows differ in shape: \(2,\) and \(1,\)"),
        ("1 2\n3", "line 2 has 1 values"),
        ("[[1, 2], 3]", "do not nest evenly"),
        ("[[1, 2]", "must enclose"),
        ("[1, null]", "value 1, 'null'"),
        ("1,5 2,5", "column 2, '5 2', is not a number"),
        ("1,5;2,5", "may be rows, or have decimal commas"),
        ("1\t\t2", "column 2, '', is empty"),
        ("1,,2", "column 2, '', is empty"),
        ("[1e300]", "is not a float32; state the dtype"),
        ("[1e-300]", "is not a float32; state the dtype"),
        ("[0x3c00]", "is not a float32; state the dtype"),
        ("__import__('os').getcwd()", "is not a number"),
        ("[" * 10**6, "deeper than the highest rank"),
        ("1" * (pasted.MAX_CHARACTERS + 1), "over the limit"),
        ("f32:99999x99999:0", "too large"),
    ],
    ids=lambda text: text[:16],
)
def test_unclear_values_say_what_is_wrong(text, message):
    with pytest.raises(wl.Error, match=message):
        array_text.parse(text)


_PIECES = [*"[]()[],, \n:;x-.'0129é²", "nan", "0x", "f16", "array(", "dtype=", "shape=", "zlib:", "np.int8(", "float("]


@pytest.mark.parametrize("parse", [array_text.parse, shapes.parse_several, dtypes.parse])
@given(texts=st.lists(st.lists(st.sampled_from(_PIECES), max_size=9).map("".join), min_size=10, max_size=10))
def test_any_text_parses_or_gets_our_error(parse, texts):
    for text in texts:
        with contextlib.suppress(wl.Error):
            assert parse(text) is not None


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.broadcast_to(np.float32(1), (10**6, 10**6)), "too large"),
        (np.zeros((1,) * 33), "Rank 33"),
        (np.ma.masked_less([1.0, 2.0], 2), "masked elements"),
    ],
    ids=["broadcast", "rank", "masked"],
)
def test_an_array_is_refused_before_it_is_copied(array, message):
    with pytest.raises(wl.Error, match=message):
        dtypes.as_array(array, "x")


def test_an_op_takes_pasted_values_in_a_dtype_that_fits(adapter):
    assert_same(wl.run("Hardmax", "[[0 1e-40]\n [2 1]]", adapter=adapter), np.float32([[0, 1], [1, 0]]))
    for inputs, keywords, names in [
        (["1, 2", "[1]"], {}, ["int64", "int64"]),
        (["1, 2", "[1]"], {"dtype": "half"}, ["float16", "int64"]),
    ]:
        assert [x.dtype.name for x in make_case("Gather", inputs, keywords).inputs] == names
    assert make_case("Softmax", ["1 2"], {}).dtype == "float32"
    assert make_case("Add", ["1 2", np.int8([3, 4])], {}).dtype == "int8"
    assert wl.diff("[1, NaN]", "array([ 1., nan], dtype=float32)").verdict == "exact"
    with pytest.raises(wl.Error, match="Read it with wl.load"):
        wl.check("Softmax", "x1.npy")
    with pytest.raises(wl.Error, match="dtype=float16 cannot go with your own arrays, which are float64"):
        wl.check("Softmax", "array([1.], dtype=float64)", dtype="f16")


@pytest.mark.parametrize(
    ("typed", "tidy"),
    [
        ("ReduceSum shape=(2, 3, 4) axes=0, 1 seed=1", "ReduceSum shape=2x3x4 axes=0,1 seed=1"),
        ("MatMul shape=[2 3]; [3 4]", "MatMul shape=2x3;3x4"),
        ("Hardmax input=array([[1., nan]], dtype=float16) axis=0", "Hardmax input=f16:1x2:1,nan axis=0"),
        ("Hardmax input=[1, 2] dtype=fp16", "Hardmax input=f16:2:1,2"),
    ],
)
def test_a_line_needs_no_quotes_around_brackets(typed, tidy):
    assert make_case(typed, [], {}) == make_case(line_of(typed.split()), [], {}) == make_case(tidy, [], {})
