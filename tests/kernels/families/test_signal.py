"""DFT, STFT, the windows and MelWeightMatrix."""

import numpy as np
import pytest
from checking import FLAG, assert_every_variant_right, assert_matches_oracle
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl

TINY, HUGE = 2.0**-149, 2.0**127


@pytest.mark.parametrize(
    ("x", "attrs", "want"),
    [
        ([[0], [1]], {"dft_length": 4}, [[1, 0], [0, -1], [-1, 0], [0, 1]]),
        ([[0], [4], [0], [0], [9]], {"dft_length": 4, "inverse": 1}, [[1, 0], [0, 1], [-1, 0], [0, -1]]),
        ([[4, 7], [0, 2], [0, 7]], {"inverse": 1, "onesided": 1}, [[1], [0], [1], [2]]),
        ([[TINY]] * 4, {"onesided": 1}, [[4 * TINY, 0], [0, 0], [0, 0]]),
        ([[HUGE]] * 4, {"inverse": 1}, [[HUGE, 0], [0, 0], [0, 0], [0, 0]]),
        ([[1], [np.inf], [0], [0]], {"onesided": 1}, [[np.nan] * 2] * 3),
    ],
)
def test_known_transforms(x, attrs, want, adapter):
    report = wl.check("DFT", np.float32([x]), adapter=adapter, **attrs)
    assert report.ok
    np.testing.assert_array_equal(report.gpu, np.float32([want]))


def test_a_nan_spoils_only_the_frames_that_hold_it(adapter):
    signal = np.float32([1, 2, 3, 4, 5, np.nan]).reshape(1, 6, 1)
    y = wl.run("STFT", signal, 2, np.float32([1, 10]), adapter=adapter)
    np.testing.assert_array_equal(y[0, :, :, 0], [[21, -19], [43, -37], [np.nan, np.nan]])


@pytest.mark.parametrize("line", ["DFT shape=2x1001x2", "DFT shape=1x1009x1 pattern=constant", "DFT shape=0x8x1"])
def test_odd_prime_and_empty_transforms(line, adapter):
    assert_every_variant_right(line, adapter)


def test_naive_overflows_on_the_way(adapter):
    x = np.full((1, 4, 1), HUGE, np.float32)
    assert wl.check("DFT", x, inverse=1, variant="naive", adapter=adapter).verdict == "wrong"


@pytest.mark.parametrize(
    ("op", "attrs", "want"),
    [
        ("HannWindow", {}, [0, 0.5, 1, 0.5]),
        ("HannWindow", {"periodic": 0}, [0, 0.75, 0.75, 0]),
        ("HannWindow", {"output_datatype": "int8"}, [0, 0, 1, 0]),
        ("BlackmanWindow", {}, [0, 0.34, 1, 0.34]),
        ("HammingWindow", {"alpha": 3, "beta": 1}, [2, 3, 4, 3]),
        ("HammingWindow", {"opset": 17}, [4 / 46, 25 / 46, 1, 25 / 46]),
    ],
)
def test_known_windows(op, attrs, want, adapter):
    report = wl.check(op, 4, adapter=adapter, **attrs)
    assert report.ok
    np.testing.assert_allclose(report.gpu, want, rtol=4e-7)


def test_a_window_keeps_its_digits_near_the_ends_and_is_symmetric(adapter):
    y = wl.run("HannWindow", 10001, periodic=0, adapter=adapter)
    np.testing.assert_allclose(y[:5001], np.sin(np.pi * np.arange(5001) / 10000) ** 2, rtol=1e-6)
    assert y.tolist() == y[::-1].tolist()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "uint8", "int64"])
def test_tables_in_other_dtypes(dtype, adapter):
    for line in ("BlackmanWindow", "HammingWindow shape=1 periodic=0", "HannWindow shape=0", "MelWeightMatrix"):
        assert_every_variant_right(line, adapter, output_datatype=dtype)


def test_a_mel_band_is_a_triangle(adapter):
    # The corners are at 0, 700 and 2100 Hz, and a bin is 300 Hz wide.
    y = wl.run("MelWeightMatrix", 1, 39, 11900, 0.0, 4900.0, adapter=adapter)
    np.testing.assert_allclose(y[:, 0], [0, 0.5, 1, 0.8, 0.6, 0.4, 0.2] + [0] * 13)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("DFT shape=4x3", r"1 \(real\) or 2 \(complex\)"),
        ("DFT axis=-1", "the last axis holds the real and imaginary parts"),
        ("DFT dft_length=0", "dft_length must be at least 1"),
        ("DFT shape=2x4x2 onesided=1", "a forward DFT needs a real input"),
        ("DFT shape=1x17x1 variant=stockham", "prime factor above 13"),
        ("STFT frame_step=0", "frame_step must be at least 1"),
        ("STFT frame_length=25", "A frame has 25 samples"),
        ("STFT 'shape=1x9x1;4' frame_length=5", "window has 4 elements"),
        ("MelWeightMatrix upper_edge_hertz=20000", "past the last bin"),
        ("MelWeightMatrix lower_edge_hertz=9000", "lower_edge_hertz, 9000.0, must be"),
        ("HannWindow output_datatype=bool", "not bool"),
    ],
)
def test_errors(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


def test_a_negative_size_is_refused(adapter):
    with pytest.raises(wl.Error, match="size must not be negative"):
        wl.run("HannWindow", -1, adapter=adapter)


@settings(max_examples=10)
@given(data=st.data(), samples=st.integers(2, 9), axis=st.integers(1, 2), parts=st.integers(1, 2), inverse=FLAG)
def test_dft_against_onnxruntime(data, samples, axis, parts, inverse, adapter):
    attrs = {"axis": axis, "inverse": inverse, "dft_length": data.draw(st.sampled_from([4, 8, 12]))}
    onesided = data.draw(FLAG) if parts == 1 and not inverse else 0
    assert_matches_oracle("DFT", data.draw, adapter, shape=(2, samples, 3, parts), onesided=onesided, **attrs)


@settings(max_examples=8)
@given(data=st.data(), samples=st.integers(8, 40), step=st.integers(1, 9), windowed=FLAG, onesided=FLAG)
def test_stft_against_onnxruntime(data, samples, step, windowed, onesided, adapter):
    shapes = [(2, samples, 1), (8,)][: 1 + windowed]
    assert_matches_oracle("STFT", data.draw, adapter, shape=shapes, frame_step=step, frame_length=8, onesided=onesided)


@settings(max_examples=15)
@given(data=st.data(), op=st.sampled_from(["HannWindow", "HammingWindow", "BlackmanWindow", "MelWeightMatrix"]))
def test_tables_against_onnxruntime(data, op, adapter):
    mel = {
        "dft_length": st.integers(8, 512),
        "lower_edge_hertz": st.integers(0, 900),
        "upper_edge_hertz": st.just(7600),
    }
    attrs = data.draw(st.fixed_dictionaries(mel if op == "MelWeightMatrix" else {"periodic": FLAG}))
    assert_matches_oracle(op, data.draw, adapter, shape=data.draw(st.integers(2, 80)), opset=17, **attrs)
