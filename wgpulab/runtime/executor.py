"""What every way of running a Job offers: an Adapter describes it, and an Executor does the work."""

import abc
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ..core.dtypes import Array
from ..core.errors import UnsupportedError
from ..program import Capabilities
from ..program.job import Job, Output
from ..program.needs import DEFAULT_LIMITS, limits_of
from ..program.tensor import Resident, Tensor

Prepared: TypeAlias = Callable[[Sequence[Array | Resident | None]], tuple[list[Resident], list[Output]]]
_FEATURE_OF = {
    "f16": "shader-f16",
    "subgroups": "subgroup",
    "chromium_experimental_subgroup_matrix": "chromium-experimental-subgroup-matrix",
}


def limit_key(name: str) -> str:
    """A limit's key in `Adapter.limits`, from its name in JavaScript."""
    return re.sub(r"([A-Z])", r"-\1", name).lower()


class MissingFeatureError(UnsupportedError):
    """A shader needs an optional feature that this adapter lacks."""


def feeds_of(inputs: Sequence[Tensor], values: Sequence[Array | Resident | None]) -> dict[Tensor, Array | Resident]:
    return {tensor: value for tensor, value in zip(inputs, values, strict=True) if value is not None}


class HostArray(Resident):
    """Stands for an array on an adapter that keeps nothing between runs. `numpy()` gives its values."""

    def __init__(self, array: Array, adapter: "Adapter") -> None:
        self._array, self.shape, self.dtype, self.adapter = array, array.shape, array.dtype, adapter

    def read(self) -> Array:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"<{self.dtype.name} {self.shape} for {self.adapter}>"


class Executor(abc.ABC):
    adapter: "Adapter"
    # Whether a prepared job's inputs stay on the adapter, so that None in their place means what the last run left.
    keeps_inputs: ClassVar[bool] = False

    @abc.abstractmethod
    def compile(self, source: str) -> None:
        """Raise a CompileError if the WGSL is not valid here."""

    @abc.abstractmethod
    def run(self, job: Job) -> list[Output]: ...

    @abc.abstractmethod
    def time(self, job: Job, samples: int) -> list[float]:
        """The seconds that one run of the job takes, `samples` times over."""

    def compile_ahead(self, job: Job) -> None:
        """Start to compile the shaders of a job that will run soon, if that can be done in the background."""
        return

    def upload(self, array: Array) -> Resident:
        return HostArray(array.copy(), self.adapter)

    def download(self, arrays: Sequence[Resident]) -> list[Array]:
        """The values of several, which may not be changed. A GPU is waited for only once."""
        return [each.read() for each in arrays]

    def run_resident(self, job: Job, kept: int) -> tuple[list[Resident], list[Output]]:
        """The first `kept` outputs stay on the adapter, and the others are read."""
        outputs = self.run(job)
        return [self.upload(each.array) for each in outputs[:kept]], outputs[kept:]

    def prepared(self, job: Job, inputs: Sequence[Tensor], kept: int) -> Prepared:
        """`run_resident` for a job that runs many times, each time with other values for these inputs."""
        return lambda values: self.run_resident(replace(job, feeds=feeds_of(inputs, values)), kept)


@dataclass(frozen=True)
class Adapter(abc.ABC):
    """A GPU, or a program that imitates one.

    Attributes:
        name: The short name that `adapter=` takes.
        device: The device's full name.
        driver: The driver and its version.
        backend: The interface below WebGPU, such as Vulkan or Metal.
        software: Whether it runs on the CPU. Every result from such an adapter says so.
        features: The optional features of WebGPU that it has, such as "shader-f16" and "subgroup".
        limits: Its limits, under WebGPU's names.

    Examples:
        >>> adapter = wl.check("Relu", adapter="simulator").adapter
        >>> adapter.name, adapter.software, "subgroup" in adapter.features
        ('simulator', True, True)
    """

    name: str
    device: str
    driver: str
    backend: str
    software: bool
    features: frozenset[str] = field(repr=False)
    limits: Mapping[str, int] = field(repr=False, compare=False)

    @abc.abstractmethod
    def executor(self) -> Executor:
        """Give the executor for the library's shaders, which are known to end and not to crash."""

    @abc.abstractmethod
    def sandbox(self, timeout: float) -> Executor:
        """Give an executor for other shaders. They get WGSL's meaning, and a hang or a crash is only an error."""

    @cached_property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            subgroups="subgroup" in self.features,
            # Bits reach an f64 through u64: wgpu compiles bitcast<f64>(vec2<u32>) as two f32.
            float64={"shader-f64", "shader-int64"} <= self.features,
            software=self.software,
            matrix_side=self.limits.get("subgroup-matrix-side", 0),
            subgroup_size=self.limits.get("subgroup-matrix-threads", 0),
            invocations=self.limits["max-compute-invocations-per-workgroup"],
            workgroup_bytes=self.limits["max-compute-workgroup-storage-size"],
            largest_binding=self.limits["max-storage-buffer-binding-size"],
        )

    def check_enables(self, extensions: Iterable[str]) -> None:
        """Raise if the adapter lacks an extension that a shader's `enable` directives name."""
        for name in extensions:
            if name in _FEATURE_OF and _FEATURE_OF[name] not in self.features:
                raise MissingFeatureError(f"The shader enables {name}, which {self} does not have.", "adapter")

    def check_limits(self, job: Job) -> None:
        """Raise if a user's shader goes over one of this adapter's limits, which wgpu does not always notice."""
        self.check_binds(job.largest_buffer)
        for name, needed in limits_of(job.passes).items():
            if needed > (most := self.limits.get(limit_key(name), needed)):
                raise UnsupportedError(
                    f"The kernel needs a {name} of {needed:,}, and {self} allows {most:,}. "
                    f"Every device allows {DEFAULT_LIMITS[name]:,}."
                )

    def check_binds(self, nbytes: int) -> None:
        if nbytes > (largest := self.capabilities.largest_binding):
            raise UnsupportedError(
                f"This needs a buffer of {nbytes:,} bytes, and {self} binds at most {largest:,}. "
                "Use a smaller shape or another adapter.",
                "shape",
            )

    def __str__(self) -> str:
        details = ["software adapter" if self.software else "", self.driver, self.backend]
        return f"{self.device} ({', '.join(filter(None, details))})"

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "device", "driver", "backend", "software")}
