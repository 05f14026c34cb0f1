"""The short cuts that large outputs take give the verdicts that the long way gives."""

import numpy as np
import pytest
from user_kernels import each_element, small_kernel

import wgpulab as wl
from wgpulab.check.judging import standards
from wgpulab.numerics import blocks

SIZE = 2**16
SIGMOID = "1.0 / (1.0 + exp(-v))"
GELU = "0.5 * v * (1.0 + tanh(0.7978845608 * (v + 0.044715 * v * v * v)))"
NEIGHBOURS = small_kernel("x:f32 +y:f32", "y[i] = 3.0 * x[i] + x[(i + 1u) % arrayLength(&x)];", 64)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


CASES = [
    (each_element(SIGMOID).as_op("Sigmoid"), True),
    (each_element(SIGMOID).against(sigmoid), True),
    (each_element(GELU).against(gelu), True),
    (each_element("3.0 * v + 1.0").against(lambda x: 3 * x + 1), True),
    (NEIGHBOURS.against(lambda x: 3 * x + np.roll(x, -1)), True),
    (each_element(f"select(1.0, 1.0001, i == 777u) * {SIGMOID}").as_op("Sigmoid"), False),
    (each_element(f"select(1.0, 1.0001, i == 777u) * {SIGMOID}").against(sigmoid), False),
    (each_element(f"select({SIGMOID}, 0.0, v < -3.5)").against(sigmoid), False),
    # On its own, the one element in doubt would be its own neighbour, and so right.
    (
        small_kernel("x:f32 +y:f32", "y[i] = x[select((i + 1u) % arrayLength(&x), i, i == 5u)];", 64).against(
            lambda x: np.roll(x, -1)
        ),
        False,
    ),
]


@pytest.mark.parametrize(("kernel", "is_right"), CASES)
def test_judging_only_the_elements_in_doubt_changes_no_verdict(kernel, is_right, monkeypatch):
    def verdicts():
        report = wl.check(kernel, shape=SIZE, adapter="simulator")
        assert (report.verdict_of_values in ("exact", "close")) == is_right
        return report.comparisons[0].verdicts

    short = verdicts()
    monkeypatch.setattr(standards, "_FEWEST_TO_PICK_FROM", 2 * SIZE)
    assert np.array_equal(short, verdicts())


@pytest.mark.parametrize("line", ["MatMul shape=30x70;70x33", "Softmax shape=31x40 pattern=specials", "Tanh shape=999"])
def test_an_estimate_made_in_blocks_is_the_same(line, monkeypatch):
    def estimate():
        with np.errstate(all="ignore"):
            return vars(wl.check(line, bound="ordinary").standard.models[0].estimate)

    whole = estimate()
    monkeypatch.setattr(blocks, "_BLOCK", 100)
    for name, part in estimate().items():
        assert np.array_equal(part, whole[name], equal_nan=True)
