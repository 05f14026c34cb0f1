"""Helpers for tests that run kernels."""

import wgpulab as wl
from wgpulab import dtypes, operators
from wgpulab.gpu.device import open_device
from wgpulab.numerics.patterns import PATTERNS
from wgpulab.workbench.case import make_case

INFO = {op: op for op in wl.ops()}


def patterns_for(op, dtype):
    return [name for name in INFO[op].patterns if PATTERNS[name].fits(dtypes.parse(dtype))]


def legal_variants(case, adapter):
    """Those that must be right: every one that can run the case, but naive."""
    obstacles = operators.OPS[case.op].obstacles(case.node, open_device(adapter).capabilities)
    return [variant for variant, reason in obstacles.items() if reason is None and variant != "naive"]


def assert_right(case, adapter, **keywords):
    """The case passes; or it needs float64 arithmetic that the adapter lacks, and is refused for that."""
    op = operators.OPS[case.op]
    if (
        case.dtype == "float64"
        and not open_device(adapter).capabilities.float64
        and op.family.computes(op.lower(case.node))
    ):
        try:
            wl.check(case, adapter=adapter, **keywords)
        except wl.Error as error:
            assert "needs float64 arithmetic" in str(error)
            return
        raise AssertionError(f"{case!r} ran without float64")
    report = wl.check(case, adapter=adapter, **keywords)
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


def results_of_every_variant(op, adapter, *inputs, **keywords):
    """The CPU's result and each legal variant's."""
    case = make_case(op, inputs, keywords)
    reports = [wl.check(case, adapter=adapter, variant=variant) for variant in legal_variants(case, adapter)]
    assert all(reports), reports
    return [reports[0].cpu, *(report.gpu for report in reports)]
