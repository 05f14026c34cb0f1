"""Helpers for tests that run kernels."""

from hypothesis import strategies as st

import wgpulab as wl
from wgpulab import dtypes, operators
from wgpulab.gpu.device import open_device
from wgpulab.numerics.patterns import PATTERNS
from wgpulab.operators.onnx_model import to_model
from wgpulab.workbench.case import make_case

INFO = {op: op for op in wl.ops()}
SIZES = st.sampled_from([1, 1, 2, 3, 4, 5, 8])
FLAG = st.integers(0, 1)


def shapes(least_rank=0, most_rank=6):
    return st.lists(SIZES, min_size=least_rank, max_size=most_rank).map(tuple)


def patterns_for(op, dtype):
    return [name for name in INFO[op].patterns if PATTERNS[name].fits(dtypes.parse(dtype))]


def legal_variants(case, adapter):
    """Those that must be right: every one that can run the case, but naive."""
    obstacles = operators.OPS[case.op].obstacles(case.node, open_device(adapter).capabilities)
    return [variant for variant, reason in obstacles.items() if reason is None and variant != "naive"]


def assert_right(case, adapter, **keywords):
    """The case passes; or it needs float64 arithmetic that the adapter lacks, and is refused for that."""
    op = operators.OPS[case.op]
    try:
        report = wl.check(case, adapter=adapter, **keywords)
    except wl.Error as error:
        lacks_float64 = "needs float64 arithmetic" in str(error) and not open_device(adapter).capabilities.float64
        if lacks_float64 and op.bound != "exact":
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
