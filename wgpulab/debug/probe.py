"""Measuring what an adapter does with plain WGSL."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from tabulate import tabulate

from ..check.results.report import JSON_VERSION
from ..core import dtypes
from ..core.drawing import Drawable
from ..core.dtypes import Array
from ..core.errors import UnsupportedError
from ..numerics import bits
from ..program import Tensor
from ..program.job import Job
from ..program.templates import expand
from ..program.user_shader import UserShader
from ..runtime import adapters
from ..runtime.ceilings import copy_rate
from ..runtime.executor import Adapter

_LOOP_ITERATIONS = 100_000
_BINS, _POINTS_IN_BIN = 48, 256
# WGSL of `v`, the same in NumPy, and the range of v.
_BUILT_INS: dict[str, tuple[str, Callable[[Array], Array], float, float]] = {
    "exp": ("exp(v)", np.exp, 1e-3, 88),
    "log": ("log(v)", np.log, 1e-30, 1e30),
    "sin": ("sin(v)", np.sin, 1e-3, 1e6),
    "tanh": ("tanh(v)", np.tanh, 1e-8, 200),
    "sqrt": ("sqrt(v)", np.sqrt, 1e-30, 1e30),
    "pow(x, 5)": ("pow(v, 5.0)", lambda v: v**5, 1e-6, 1e6),
    "1 / x": ("1.0 / v", np.reciprocal, 1e-30, 1e30),
}
_LIMITS = (
    "max-storage-buffer-binding-size",
    "max-storage-buffers-per-shader-stage",
    "max-compute-invocations-per-workgroup",
    "max-compute-workgroup-storage-size",
    "max-compute-workgroups-per-dimension",
)
_FEATURES = ("shader-f16", "shader-f64", "shader-int64", "shader-float32-atomic", "subgroup", "timestamp-query")


@dataclass(frozen=True)
class Curve:
    """The error of one of WGSL's built-in functions, over a range of arguments.

    Attributes:
        x: The arguments.
        ulps: The worst error near each argument, in ULPs. It is None where the result is NaN or infinite, and should
            not be.

    Examples:
        >>> curve = wl.probe("simulator")[0].built_ins["sqrt"]
        >>> len(curve.x), max(curve.ulps)
        (48, 0)
    """

    x: list[float]
    ulps: list[int | None]

    def __str__(self) -> str:
        worst = max((each for each in self.ulps if each is not None), default=0)
        return f"{worst:,} ULP" + (", and NaN or infinite in places" if None in self.ulps else "")


@dataclass(frozen=True)
class Findings:
    """What `wl.probe` measured on one adapter.

    Attributes:
        adapter: The adapter.
        behaviour: What it does with subnormals, with NaN in a compare, `min` and `max`, with a multiply-add, with a
            write out of bounds, and with a long loop.
        built_ins: The error of each built-in function that was measured, by its name.
        limits: Its limits, under WebGPU's names.
        copy_bytes_per_second: The bytes that a plain copy reads and writes in a second, or None if it cannot be timed.

    Examples:
        >>> wl.probe("simulator:flush=1")[0].behaviour["subnormal in add"]
        'flushed'
    """

    adapter: Adapter
    behaviour: Mapping[str, str]
    built_ins: Mapping[str, Curve]
    limits: Mapping[str, int]
    copy_bytes_per_second: float | None

    def sections(self) -> dict[str, dict[str, str]]:
        speed = self.copy_bytes_per_second
        return {
            "Subnormals": {name: text for name, text in self.behaviour.items() if "subnormal" in name},
            "NaN": {name: text for name, text in self.behaviour.items() if "NaN" in name},
            "Other habits": {name: x for name, x in self.behaviour.items() if not re.search("subnormal|NaN", name)},
            "Built-in functions": {f"worst error of {name}": str(curve) for name, curve in self.built_ins.items()},
            "Speed and limits": {
                "copy, read plus written": f"{speed / 1e9:,.1f} GB/s" if speed else "cannot be timed",
                **{name: f"{self.limits[name]:,}" for name in _LIMITS},
            },
            "Features": {name: "yes" if name in self.adapter.features else "no" for name in _FEATURES},
        }

    def rows(self) -> dict[str, str]:
        return {name: text for section in self.sections().values() for name, text in section.items()}


class Probe(list[Findings], Drawable):
    """A list with the Findings for each adapter. It prints and draws them side by side.

    Examples:
        >>> [each.behaviour["subnormal in add"] for each in wl.probe(["simulator", "simulator:flush=1"])]
        ['kept', 'flushed']
    """

    def to_json(self) -> dict[str, Any]:
        """Give the findings as plain data. This is what `wgpulab probe --json` prints.

        Examples:
            >>> wl.probe("simulator").to_json()["adapters"][0]["name"]
            'simulator'
        """
        described = [
            each.adapter.to_json()
            | {
                "behaviour": each.behaviour,
                "built_ins": {name: asdict(curve) for name, curve in each.built_ins.items()},
                "limits": each.limits,
                "features": sorted(each.adapter.features),
                "copy_bytes_per_second": each.copy_bytes_per_second,
            }
            for each in self
        ]
        return {"format_version": JSON_VERSION, "adapters": described}

    def __repr__(self) -> str:
        columns = [each.rows() for each in self]
        rows = [[name, *(column[name] for column in columns)] for name in next(iter(columns), ())]
        return tabulate(rows, ["", *(str(each.adapter) for each in self)], "plain", disable_numparse=True)


def probe(adapter: Any = None) -> Probe:
    """Measure what an adapter does where WGSL leaves it a choice.

    It tries subnormals, NaN, fused multiply-add, the built-in functions' errors, a write out of bounds and a long
    loop. It also times a copy, and lists the limits and features.

    Parameters:
        adapter: An adapter as in `wl.check`, a list of them, or "all".

    Returns:
        The findings for each adapter.

    Examples:
        >>> (findings,) = wl.probe()
        >>> findings.behaviour["subnormal in add"] in ("kept", "flushed")
        True
    """
    asked = adapters.adapters() if adapter == "all" else adapter
    listed = asked if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    return Probe(_measure(adapters.choose(each)) for each in listed or [None])


def _measure(adapter: Adapter) -> Findings:
    curves = {name: _curve(adapter, *spec) for name, spec in _BUILT_INS.items()}
    try:
        rate = copy_rate(adapter)
    except UnsupportedError:  # it has no timestamps, or they do not work
        rate = None
    return Findings(adapter, _arithmetic(adapter) | _bounds(adapter), curves, adapter.limits, rate)


def _run(adapter: Adapter, source: str, workgroups: int, x: Array, **outputs: Array) -> list[Array]:
    tensors = {name: Tensor.holding(array) for name, array in {"x": x, **outputs}.items()}
    job = Job([UserShader(source).bind("probe", tensors, {}, workgroups)], [tensors[name] for name in outputs])
    return [each.array for each in adapter.executor().run(job)]


def _arithmetic(adapter: Adapter) -> dict[str, str]:
    above, below = 1 + 2.0**-13, 1 - 2.0**-13
    x = np.array([1e-40, 0, 1, np.nan, 1, np.nan, above, below, above, below], np.float32)
    y = _run(adapter, expand("probe/arithmetic.wgsl"), 1, x, y=np.zeros(11, np.float32))[0]
    nonzero = bits.magnitude_bits(y) != 0
    return {
        **{
            f"subnormal in {what}": "kept" if nonzero[at] else "flushed"
            for at, what in enumerate(("compare", "add", "multiply"))
        },
        "NaN != NaN": str(nonzero[3]).lower(),
        "NaN < 1 or NaN >= 1": str(nonzero[4]).lower(),
        **{
            call: f"{y[at]:g}".replace("nan", "NaN")
            for at, call in enumerate(("max(NaN, 1)", "max(1, NaN)", "min(NaN, 1)", "min(1, NaN)"), 5)
        },
        **{
            call: "fused" if nonzero[at] else "rounded twice"
            for at, call in enumerate(("fma(a, b, c)", "a * b + c"), 9)
        },
    }


def flushes_subnormals(adapter: Adapter) -> bool:
    return _arithmetic(adapter)["subnormal in add"] == "flushed"


def _bounds(adapter: Adapter) -> dict[str, str]:
    x, zeros = np.array([100, _LOOP_ITERATIONS], np.uint32), np.zeros(64, np.uint32)
    y, iterations = _run(adapter, expand("probe/bounds.wgsl"), 1, x, y=zeros, iterations=zeros)
    landing = "lands on the last element" if y[-1] else "lands inside the buffer" if y.any() else "dropped"
    cap = (
        f"none within {_LOOP_ITERATIONS:,} iterations"
        if iterations[0] == _LOOP_ITERATIONS
        else f"silently ends after {iterations[0]:,} iterations"
    )
    return {"write past the end": landing, "loop cap": cap}


def _curve(adapter: Adapter, expression: str, exact: Callable[[Array], Array], low: float, high: float) -> Curve:
    x = np.geomspace(low, high, _BINS * _POINTS_IN_BIN).astype(np.float32).reshape(_BINS, -1)
    source = expand("probe/builtin.wgsl", expression=expression)
    got = _run(adapter, source, x.size // 64, x, y=np.zeros_like(x))[0]
    worst = bits.ulps(got, bits.round_to(exact(bits.widen(x)), dtypes.FLOAT32)).max(1)
    finite = np.asarray(np.isfinite(got).all(1))
    return Curve(
        x[:, _POINTS_IN_BIN // 2].tolist(), [int(n) if ok else None for n, ok in zip(worst, finite, strict=True)]
    )
