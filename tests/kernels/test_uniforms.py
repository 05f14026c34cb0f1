import numpy as np
import pytest

from wgpulab.core import dtypes
from wgpulab.core.errors import ProgramError
from wgpulab.program import Dispatch, Struct, Tensor, array, f32, i32, u32, vector, write


def test_struct_layout_follows_wgsl():
    struct = Struct.of("S", a="u32", b="vec3<f32>", c="i32", d="vec2<u32>", e="vec4<f64>", f="f64", g="u32")
    assert (struct.layout.offsets, struct.size) == (
        {"a": 0, "b": 16, "c": 28, "d": 32, "e": 64, "f": 96, "g": 104},
        128,
    )


@pytest.mark.parametrize("length", [0, 1, 3, 4, 5, 8, 9, 33])
def test_the_shader_reads_what_the_host_packed(length, template, execute):
    items = [7 * k + 1 for k in range(length)]
    uniforms = {
        "first": u32(2**32 - 1),
        "triple": vector("i32", [-1, -2, -3]),
        "after_triple": f32(0.5),
        "items": array("u32", items),
        "pair": vector("f32", [1.5, -2.5]),
        "reals": array("f32", [0.25]),
        "last": i32(-7),
    }
    read = [
        "params.first", "params.triple.x", "params.triple.z", "params.after_triple",
        "params.pair.y", "reals_at(0u)", "params.last", "items_length",
    ]  # fmt: skip
    body = "".join(f"y_set({slot}u, f32({expression}));" for slot, expression in enumerate(read))
    body += "for (var k = 0u; k < items_length; k++) { y_set(8u + k, f32(items_at(k))); }"
    y = Tensor(dtypes.FLOAT32, (8 + length,))
    got = execute(Dispatch(template(body), 1, {"y": write(y)}, uniforms), y)
    np.testing.assert_array_equal(got, np.float32([2**32, -1, -3, 0.5, -2.5, 0.25, -7, length, *items]))


@pytest.mark.parametrize("uniform", [u32(-1), u32(2**32), u32(1.5), i32(2**31), f32(1e39)])
def test_a_value_outside_its_declared_type_is_refused(uniform, template):
    dispatch = Dispatch(template("let a = params.n;"), 1, {}, {"n": uniform})
    with pytest.raises(ProgramError, match="Uniform 'n' is declared"):
        _ = dispatch.packed_uniforms


def test_an_undeclared_uniform_is_named(template):
    with pytest.raises(ProgramError, match="params.rows, which is not a declared uniform"):
        _ = Dispatch(template("let a = params.rows;"), 1, {}).shader


def test_a_vector_has_two_to_four_lanes():
    with pytest.raises(ProgramError, match="2 to 4 lanes, not 5"):
        vector("u32", range(5))
