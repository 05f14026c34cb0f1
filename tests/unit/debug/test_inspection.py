import re

import numpy as np
import pytest
from faces import act

import wgpulab as wl


def selected(explorer):
    return re.search(r'wl-element">\s*<summary><b>(.*?)</b>', explorer._state.html)[1]


def test_mismatches_histogram_and_the_smallest_tolerance():
    want = np.ones((2, 3), np.float32)
    got = want + np.float32([[0, 2**-23, 0], [2**-10, 0, 2**-21]])
    inspection = wl.inspect(wl.diff(got, want))
    assert [inspection.next_mismatch(after) for after in (None, (0, 1), (1, 2))] == [(0, 1), (1, 0), (0, 1)]
    assert inspection.worst_mismatch() == (1, 0)
    assert inspection.ulp_histogram == {"0": 3, "1": 1, "4–15": 1, "4,096–65,535": 1}
    for name, least in inspection.smallest_tolerance.items():
        assert wl.diff(got, want, **{name: least}) and not wl.diff(got, want, **{name: least * 0.99})
    assert wl.inspect(wl.diff([np.nan], [1.0])).smallest_tolerance is None


def test_an_element_shows_its_fields_and_all_64_bits():
    element = wl.inspect(wl.diff(np.float16(-1.5), np.float16(2))).element(())
    assert element.gpu_fields == {"sign": "1", "exponent": "01111", "mantissa": "1000000000"}
    assert wl.inspect(wl.diff(np.uint64([2**64 - 1]), np.uint64([0]))).element(0).values.gpu == str(2**64 - 1)


@pytest.mark.parametrize(
    ("line", "index", "fed"),
    [
        ("Softmax shape=2x3 axis=0", (1, 2), {0: [(0, 2), (1, 2)]}),
        ("ReduceSum shape=2x3x2 axes=0,2 keepdims=0", (1,), {0: [(0, 1, 0), (0, 1, 1), (1, 1, 0), (1, 1, 1)]}),
        ("ReduceL1 shape=()", (), {0: [()]}),
        ("MatMul 'shape=3x2;2x4'", (2, 3), {0: [(2, 0), (2, 1)], 1: [(0, 3), (1, 3)]}),
        ("ScatterElements input=f32:2:0,0 input=i64:3:1,0,-1 input=f32:3:1,2,3", (1,), {0: [(1,)], 2: [(0,), (2,)]}),
    ],
)
def test_the_inputs_that_fed_an_element(line, index, fed):
    assert {feed.input: list(feed.values) for feed in wl.inspect(wl.check(line)).element(index).feeds} == fed


def test_a_long_rows_notable_inputs_are_among_those_shown():
    x = np.ones(5000, np.float32)
    x[4321] = 1e-40
    inspection = wl.inspect(wl.check("ReduceSum", x))
    (feed,) = inspection.element(0).feeds
    assert (feed.count, feed.values[(4321,)], len(feed.values), inspection.repeat(2)) == (5000, "1e-40", 12, 0)


def test_one_wrong_element_in_16_million_is_found_by_clicking():
    want = np.zeros((4, 64, 256, 256), np.float32)
    got = want.copy()
    got[2, 17, 200, 33] = 1
    explorer = wl.Explorer(wl.diff(got, want))
    assert act(explorer, "go_to", "0, 0, 0, 0") is None and act(explorer, "across", "1") is None
    for _ in range(3):
        (block,) = re.findall(r'data-block="\[(\d+), (\d+)\]">✗', explorer._state.html)
        assert act(explorer, "block", list(map(int, block))) is None
    assert selected(explorer) == "[2, 17, 200, 33]" and len(explorer._state.html) < 60_000
    act(explorer, "move", [0, 1])
    assert selected(explorer) == "[2, 18, 200, 33]"
    assert "not an index into the output" in act(explorer, "go_to", "9")["message"]


@pytest.mark.parametrize("shape", [(), (0, 2), (1,), (77,), (3, 1), (2, 1, 2, 1, 2, 3, 2, 4)])
def test_every_action_works_at_every_rank(shape):
    explorer = wl.Explorer(wl.diff(np.ones(shape), np.zeros(shape)))
    for action in [("next",), ("worst",), ("move", [1, 0]), ("move", [0, -1]), ("zoom_in",), ("zoom_out",)]:
        assert act(explorer, *action) is None
    assert ('wl-element">' in explorer._state.html) == (0 not in shape)
