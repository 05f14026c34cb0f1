"""Helpers for tests that run kernels."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.core import dtypes
from wgpulab.numerics import bits
from wgpulab.numerics.patterns import PATTERNS
from wgpulab.ops import OPS
from wgpulab.ops.spec.onnx_model import to_model
from wgpulab.ops.spec.variants import TEXTBOOK

INFO = {op: op for op in wl.ops()}
SIZES = st.sampled_from([1, 1, 2, 3, 4, 5, 8])
# Their scratch buffers would pass WebGPU's baseline limit, so they run in pieces. They are only planned.
IN_PIECES = ["Attention shape=1x8x16384x4", "DFT shape=8192x2x1 dft_length=1031"]
REFUSED = []  # what the running test could not check; conftest.py then counts it as skipped
FLAG = st.integers(0, 1)


def shapes(least_rank=0, most_rank=6):
    return st.lists(SIZES, min_size=least_rank, max_size=most_rank).map(tuple)


def layouts(op, dtype):
    return OPS[op].test_lines(dtypes.parse(dtype))


def patterns_for(op, dtype):
    return [name for name in INFO[op].patterns if PATTERNS[name].fits(dtypes.parse(dtype))]


def legal_variants(case, adapter):
    """Those that must be right: every one that can run the case, but naive and plain."""
    refusals = OPS[case.op].refusals(case.node, adapter.capabilities)
    return [variant for variant, reason in refusals.items() if reason is None and variant not in TEXTBOOK]


def computes_in_float64(case):
    """Whether the op does arithmetic on a float64, rather than only moving, comparing or converting it."""
    has_float64 = any(x.dtype == "float64" for x in case.inputs) or "float64" in map(str, case.node.attrs.values())
    return has_float64 and OPS[case.op].bound != "exact"


def assert_right(case, adapter, **keywords):
    """The case passes. Where it needs float64 arithmetic that the adapter lacks, the test ends as a skip."""
    op = OPS[case.op]
    try:
        report = wl.check(case, adapter=adapter, **keywords)
    except wl.Error as error:
        if "needs float64 arithmetic" in str(error) and not adapter.capabilities.float64 and computes_in_float64(case):
            REFUSED.append(f"{adapter.name} has no float64 arithmetic, so that part did not run")
            return
        raise
    assert report.ok, f"{report.case!r}\n{report!r}"
    assert op.bound != "exact" or report.verdict == "exact"


def assert_every_variant_right(op, adapter, *inputs, **keywords):
    """Returns the variants that ran."""
    case = make_case(op, inputs, keywords)
    variants = legal_variants(case, adapter)
    assert variants
    for variant in variants:
        assert_right(case, adapter, variant=variant)
    return variants


def needed_fallback(case, variant, adapter):
    """Whether fused Attention's first pass left the work to the second."""
    launch = make_case(case, [], {"variant": variant}).launch(adapter)
    flag = next(each for each in launch.job.buffers if each.shape == ())
    return bool(launch.executor.run(replace(launch.job, outputs=[flag]))[0].array)


def on_onnxruntime(case):
    """The outputs of ONNX Runtime's CPU provider."""
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model, feeds = to_model(case.node)
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"]).run(None, feeds)


def assert_matches_oracle(op, draw, adapter, *inputs, oracle=on_onnxruntime, **keywords):
    """A drawn variant passes our check, and agrees with an oracle that we did not write."""
    case = make_case(op, inputs, keywords)
    report = wl.check(case, adapter=adapter, variant=draw(st.sampled_from(legal_variants(case, adapter))))
    assert report.ok, f"{report.case!r}\n{report!r}"
    for comparison, want in zip(report.comparisons, oracle(case), strict=True):
        assert (comparison.got.shape, comparison.got.dtype) == (want.shape, want.dtype), case
        assert wl.diff(comparison.got, want, **{"rtol": 1e-3, "atol": 1e-3} if want.dtype.kind == "f" else {}), case


def results_of_every_variant(op, adapter, *inputs, **keywords):
    """The CPU's result and each legal variant's."""
    case = make_case(op, inputs, keywords)
    reports = [wl.check(case, adapter=adapter, variant=variant) for variant in legal_variants(case, adapter)]
    assert all(reports), reports
    return [reports[0].cpu, *(report.gpu for report in reports)]


def typed(values, dtype):
    return np.array(values, dtypes.parse(dtype).numpy)


def assert_all_are(results, want):
    for got in results:
        assert got.shape == want.shape and got.dtype == want.dtype
        assert bits.same_bits(got, want).all(), (got, want)
