import math

import numpy as np
import pytest

from wgpulab.core import dtypes, shapes
from wgpulab.core.errors import ProgramError
from wgpulab.numerics import bits
from wgpulab.program import Dispatch, Tensor, View, atomic, read, write


def any_bits(dtype, count):
    highest = 1 if dtype == dtypes.BOOL else dtype.mask
    return bits.from_bits(
        np.random.default_rng(0).integers(highest, size=count, dtype=dtype.unsigned, endpoint=True), dtype
    )


def groups(count):
    return shapes.ceil_div(count, 64)


@pytest.mark.parametrize("rank", range(10))
def test_index_helpers_work_alike_at_every_rank(rank, template, execute):
    shape = (2, 3, 1, 2, 3, 2, 1, 2, 3)[:rank]
    values = np.arange(math.prod(shape), dtype=np.int16).reshape(shape)
    y, facts = Tensor(dtypes.of(values), shape[::-1]), Tensor(dtypes.UINT32, (2, rank))
    transpose = """if i >= x_size() { return; }
        let source = x_indices(i);
        var reversed = y_Indices();
        for (var axis = 0u; axis < x_rank; axis++) {
            reversed[axis] = source[x_rank - 1u - axis];
            facts_set_at(array(0u, axis), x_shape(axis));
            facts_set_at(array(1u, axis), x_stride(axis));
        }
        y_set_at(reversed, x_get_at(source) + i32(x_offset(source) != i));"""
    bindings = {"x": read(Tensor.holding(values)), "y": write(y), "facts": write(facts)}
    got, got_facts = execute(Dispatch(template(transpose), groups(values.size), bindings), y, facts)
    np.testing.assert_array_equal(got, values.T)
    assert got_facts.tolist() == [list(shape), [stride // 2 for stride in values.strides]]


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_every_bit_survives_scattered_and_vec4_writes(dtype, template, execute):
    values = any_bits(dtype, 4100)
    x, singly, in_vec4s = Tensor.holding(values), Tensor(dtype, (4099,)), Tensor(dtype, (4100,))
    # The stride sends the elements of one word to different workgroups.
    body = """if i < 4099u { let at = i * 1025u % 4099u; y_set_bits(at, x_bits(at)); }
        if i < 1025u { z_set_bits4(i, q_bits4(i)); }"""
    bindings = {"x": read(x), "q": read(x, 4), "y": write(singly), "z": write(in_vec4s, 4)}
    dispatch = Dispatch(template(body), groups(4099), bindings)
    got_singly, got_in_vec4s = execute(dispatch, singly, in_vec4s)
    assert got_singly.tobytes() == values[:-1].tobytes()
    assert got_in_vec4s.tobytes() == values.tobytes()
    assert not any(word in dispatch.shader.source for word in ("enable", "f16", "i64", "u64", "f64"))


@pytest.mark.parametrize("dtype", [dtypes.FLOAT16, dtypes.BFLOAT16], ids=str)
def test_every_16_bit_float_decodes_and_every_boundary_rounds(dtype, template, execute):
    convert = template("if i < y_size() { y_set(i, x_get(i)); }")

    def converted(values, to):
        y = Tensor(to, values.shape)
        return execute(Dispatch(convert, groups(values.size), {"x": read(Tensor.holding(values)), "y": write(y)}), y)

    every = bits.from_bits(np.arange(2**16), dtype)
    exact = bits.round_to(bits.widen(every), dtypes.FLOAT32)
    assert bits.same_bits(converted(every, dtypes.FLOAT32), exact).all()

    with np.errstate(all="ignore"):
        midpoints = ((bits.widen(every[:-1]) + bits.widen(every[1:])) / 2).astype(np.float32)
        near = [midpoints, np.nextafter(midpoints, np.inf), np.nextafter(midpoints, -np.inf)]
        values = np.concatenate([exact, *near, np.float32([65519.996, 65520, 1e38, 3.4e38, 1e-40, -1e-45])])
        assert bits.same_bits(converted(values, dtype), values.astype(dtype.numpy)).all()


@pytest.mark.parametrize("name", ["int8", "int16", "uint8", "uint16"])
def test_narrow_integers_extend_by_their_sign(name, template, execute):
    values, y = any_bits(dtypes.parse(name), 257), Tensor(dtypes.INT32, (257,))
    body = "if i < y_size() { y_set(i, i32(x_get(i))); }"
    got = execute(Dispatch(template(body), groups(257), {"x": read(Tensor.holding(values)), "y": write(y)}), y)
    np.testing.assert_array_equal(got, values)


@pytest.mark.parametrize("name", ["uint8", "int16", "float16", "float32", "int32"])
def test_compare_exchange_loses_no_update(name, template, execute):
    y = Tensor.holding(np.zeros((1, 3), name))
    body = """let at = y_offset(y_indices(i % y_size()));
        loop {
            let old = y_atomic_load(at);
            if y_compare_exchange(at, old, y_encode(y_decode(old) + 1)) { break; }
        }"""
    assert execute(Dispatch(template(body), 6, {"y": atomic(y)}), y).tolist() == [[128] * 3]


def test_64_bit_atomic_add_carries(template, execute):
    y = Tensor.holding(np.array([-5], np.int64))
    got = execute(Dispatch(template("y_atomic_add(0u, vec2(0xfffffff1u, 2u));"), 10, {"y": atomic(y)}), y)
    assert got.tolist() == [640 * 0x2FFFFFFF1 - 5]


@pytest.mark.parametrize("call", ["y_get(i)", "y_set(i, 1u)", "y_bits(i)", "y_set_at(y_indices(i), 1u)", "y_get4(i)"])
def test_plain_access_to_an_atomic_output_is_a_build_error(call, template):
    dispatch = Dispatch(template(f"{call};"), 1, {"y": atomic(Tensor(dtypes.UINT32, (2, 2)))})
    with pytest.raises(ProgramError, match="y is declared atomic, so it has no plain get or set"):
        _ = dispatch.shader


@pytest.mark.parametrize(
    ("call", "reason"),
    [("x_set(i, 1u)", "read-only"), ("x_atomic_load(i)", "not declared atomic"), ("x_get4(i)", "width 1")],
)
def test_other_missing_accessors_are_explained(call, reason, template):
    with pytest.raises(ProgramError, match=reason):
        _ = Dispatch(template(f"{call};"), 1, {"x": read(Tensor(dtypes.UINT32, (4,)))}).shader


def test_a_view_broadcasts(template, execute):
    y, view = Tensor(dtypes.INT32, (2, 3)), View((2, 3), (1, 0))
    bindings = {"x": read(Tensor.holding(np.int32([4, 9])), view=view), "y": write(y)}
    got = execute(Dispatch(template("if i < 6u { y_set(i, x_get_at(x_indices(i))); }"), 1, bindings), y)
    assert got.tolist() == [[4, 4, 4], [9, 9, 9]]


def test_a_shader_holds_main_first_and_only_the_helpers_it_uses(template):
    source = Dispatch(template("y_set(i, 1.0);"), 1, {"y": write(Tensor(dtypes.FLOAT16, (2, 2)))}).shader.source
    assert source.index("fn main") < source.index("fn encode_float16") < source.index("var<storage")
    assert not any(unused in source for unused in ("decode_float16", "y_indices", "params"))


def test_a_compile_error_is_ours_and_the_device_lives_on(template, execute):
    y = Tensor(dtypes.UINT32, (1,))
    with pytest.raises(ProgramError, match="does not compile"):
        execute(Dispatch(template("y_set(0u, nonsense);"), 1, {"y": write(y)}), y)
    assert execute(Dispatch(template("y_set(0u, 7u);"), 1, {"y": write(y)}), y).tolist() == [7]
