import ml_dtypes
import numpy as np
import pytest

import wgpulab as wl
from wgpulab.core import dtypes
from wgpulab.numerics import bits

ONE_UP = np.nextafter(np.float32(1), np.float32(2))


@pytest.mark.parametrize(
    ("got", "want", "tolerances", "verdict"),
    [
        (np.uint32([0xFFC00001]).view(np.float32), np.float32([np.nan]), {}, "exact"),
        (ONE_UP, np.float32(1), {}, "wrong"),
        (ONE_UP, np.float32(1), {"ulps": 1}, "close"),
        (ONE_UP, np.float32(1), {"rtol": 1e-6}, "close"),
        (np.float32(np.inf), np.finfo(np.float32).max, {"ulps": 9, "rtol": 1}, "wrong"),
        (np.float32(1), np.float32(np.inf), {"rtol": 1}, "wrong"),
        (np.float32(np.nan), np.float32(1), {"atol": np.inf}, "wrong"),
        (np.float32(0), np.float32(-1e-40), {}, "permitted"),
        (np.float32(1e-40), np.float32(0), {}, "wrong"),
        (np.float32(-0.0), np.float32(0), {}, "permitted"),
        (np.float32([0.1]), [0.1], {}, "exact"),
        ([0.1], [0.1 + 1e-12], {}, "wrong"),
        (np.int64(2**60 + 1), np.int64(2**60), {}, "wrong"),
        (np.int64(2**60 + 1), np.int64(2**60), {"atol": 0.5}, "wrong"),
        (np.int64(-(2**63)), np.int64(2**63 - 1), {"atol": 1}, "wrong"),
        (np.int64([3]), np.uint32([3]), {}, "exact"),
        (np.int8([-1]), np.uint8([255]), {}, "wrong"),
        (np.int32([1]), np.float32([1.5]), {}, "wrong"),
        (np.float32([2**24]), np.int64([2**24 + 1]), {}, "wrong"),
        (np.zeros((0, 3)), np.zeros((0, 3)), {}, "exact"),
    ],
)
def test_verdict(got, want, tolerances, verdict):
    report = wl.diff(got, want, **tolerances)
    assert (report.verdict, report.ok) == (verdict, verdict in ("exact", "close"))
    assert f'data-verdict="{verdict}"' in report._repr_html_()


def test_mismatches_come_worst_first_with_bits_and_ulps():
    report = wl.diff(np.float32([[ONE_UP, 0], [5, -1e-45]]), np.float32([[1, 1e-40], [5, 1e-45]]), ulps=1)
    assert [(m.index, m.verdict, m.ulps) for m in report.mismatches()] == [
        ((1, 1), "wrong", 2),
        ((0, 1), "permitted", 71362),
        ((0, 0), "close", 1),
    ]
    assert str(report.mismatches(1)[0]) == "[1, 1]: expected 1e-45 (0x00000001), got -1e-45 (0x80000001)"


def test_a_report_keeps_its_own_arrays():
    x = np.float32([1, 2])
    report = wl.diff(x, x)
    x[0] = 9
    assert report.gpu.tolist() == report.cpu.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (([1, 2], [[1, 2]]), {}, r"got is \(2,\), and want is \(1, 2\)"),
        ((["a"], ["a"]), {}, "got has dtype"),
        (([1], [1]), {"atol": -1}, "atol must be"),
        (([1], [1]), {"rtol": np.nan}, "rtol must be"),
    ],
)
def test_bad_arguments(arguments, keywords, message):
    with pytest.raises(wl.Error, match=message):
        wl.diff(*arguments, **keywords)


def test_bfloat16_is_rounded_once():
    just_above_a_tie = np.array([1 + 2.0**-8 + 2.0**-40, 1 + 2.0**-8, 1e39, -(1 + 3 * 2.0**-8 - 2.0**-40)])
    want = np.array([1 + 2.0**-7, 1, np.inf, -(1 + 2.0**-7)], ml_dtypes.bfloat16)
    assert bits.round_to(just_above_a_tie, dtypes.BFLOAT16).tobytes() == want.tobytes()
