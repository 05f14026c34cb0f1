"""What a job asks of a device beyond WebGPU's defaults."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

from .. import wgsl
from ..core.shapes import round_up
from ..wgsl.rules import extensions, uniformity
from .job import Pass, Slot

DEFAULT_LIMITS = {
    "maxComputeWorkgroupStorageSize": 16384,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxStorageBuffersPerShaderStage": 8,
    "maxUniformBuffersPerShaderStage": 12,
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxStorageBufferBindingSize": 2**27,
    "maxUniformBufferBindingSize": 2**16,
    "maxBufferSize": 2**28,
    "maxImmediateSize": 64,
}


@dataclass(frozen=True)
class Needs:
    """What a kernel needs beyond a device that was requested with no features and no limits. It is false if nothing.

    Attributes:
        features: The optional features, under WebGPU's names, such as "shader-f16" and "subgroups".
        language_extensions: The extensions of WGSL that a browser must list in `navigator.gpu.wgslLanguageFeatures`.
        limits: The value of each limit that is needed above its default, under WebGPU's names.

    Examples:
        >>> kernel = wl.Kernel('''@group(0) @binding(0) var<storage, read> x: array<f32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        ...     @compute @workgroup_size(512) fn main(@builtin(local_invocation_index) t: u32) { y[t] = -x[t]; }''')
        >>> wl.check(kernel.as_op("Neg"), shape=512, adapter="simulator").needs.limits
        {'maxComputeInvocationsPerWorkgroup': 512, 'maxComputeWorkgroupSizeX': 512}
    """

    features: list[str] = field(default_factory=list)
    language_extensions: list[str] = field(default_factory=list)
    limits: dict[str, int] = field(default_factory=dict)

    def request_device(self) -> str:
        """Give the JavaScript that requests such a device.

        Examples:
            >>> from wgpulab.program.needs import Needs
            >>> print(Needs(["shader-f16"]).request_device())
            const device = await adapter.requestDevice({"requiredFeatures": ["shader-f16"]});
        """
        asked = {"requiredFeatures": self.features, "requiredLimits": self.limits}
        options = json.dumps({key: value for key, value in asked.items() if value}) if any(asked.values()) else ""
        checks = [
            f'if (!navigator.gpu.wgslLanguageFeatures.has("{name}")) throw new Error("WGSL here lacks {name}");'
            for name in self.language_extensions
        ]
        return "\n".join([*checks, f"const device = await adapter.requestDevice({options});"])

    def to_json(self) -> dict[str, Any]:
        """Give the three attributes as plain data.

        Examples:
            >>> wl.check("Relu").needs.to_json()
            {'features': [], 'language_extensions': [], 'limits': {}}
        """
        return asdict(self)

    def __bool__(self) -> bool:
        return bool(self.features or self.language_extensions or self.limits)

    def __str__(self) -> str:
        parts = [f"the feature {name}{' (wgpu only)' * (name in extensions.DIALECT)}" for name in self.features]
        parts += [f"the language extension {name}" for name in self.language_extensions]
        parts += [f"{name} {value:,} (default {DEFAULT_LIMITS[name]:,})" for name, value in self.limits.items()]
        return f"Needs {'; '.join(parts)}." if parts else "Needs nothing beyond a default device."


def needs_of(passes: Iterable[Pass]) -> Needs:
    passes = list(passes)
    names = {name for source in {each.source for each in passes} for name in _extensions(source)}
    features = {extensions.FEATURES.get(x, x) for x in names if x in extensions.FEATURES or x in extensions.DIALECT}
    language = [x for x in names if x not in extensions.FEATURES and x not in extensions.DIALECT]
    return Needs(sorted(features), sorted(language), limits_of(passes))


def limits_of(passes: Iterable[Pass]) -> dict[str, int]:
    """The limits that are needed above their defaults."""
    most = dict(DEFAULT_LIMITS)
    for name, value in (each for one_pass in passes for each in _amounts(one_pass)):
        most[name] = max(most[name], value)
    return {name: value for name, value in most.items() if value > DEFAULT_LIMITS[name]}


def slots_in_use(one_pass: Pass) -> Iterator[tuple[wgsl.Resource, Slot]]:
    """The bindings that the entry point reaches. A page need not bind the others."""
    resources = _of_entry_point(one_pass.source, one_pass.entry_point)[0]
    return ((resources[x.group, x.binding], x) for x in one_pass.slots if (x.group, x.binding) in resources)


@lru_cache(maxsize=1024)
def _extensions(source: str) -> frozenset[str]:
    module = wgsl.read(source)
    names = {*extensions.used(module), *extensions.enabled(module) & extensions.FEATURES.keys()}
    names |= {name for each in module.directives if each.keyword == "requires" for name in each.names}
    if "subgroups" in names and not module.reasons:
        strictly, leniently = (len(list(uniformity.violations(module, [scope]))) for scope in ("strict", "subgroup"))
        names |= {"subgroup_uniformity"} if strictly > leniently else set()
    return frozenset(names)


@lru_cache(maxsize=1024)
def _of_entry_point(source: str, name: str) -> tuple[Mapping[tuple[int, int], wgsl.Resource], Mapping[str, int]]:
    """The buffers that it reaches, by group and binding, and how much it takes of each limit on a workgroup."""
    module = wgsl.read(source)
    reached = module.reached_from(entry := module.entry_point(name))
    names, shape = {each.name for each in reached}, module.workgroup_size(entry)
    buffers = (each for each in module.resources(entry) if each.name in names and each.space != "immediate")
    return {(each.group, each.binding): each for each in buffers}, {
        "maxComputeWorkgroupStorageSize": sum(round_up(x.type.size, 16) for x in reached if x.space == "workgroup"),
        "maxComputeInvocationsPerWorkgroup": math.prod(shape),
        **{f"maxComputeWorkgroupSize{axis}": size for axis, size in zip("XYZ", shape, strict=True)},
    }


def _amounts(one_pass: Pass) -> Iterator[tuple[str, int]]:
    yield from _of_entry_point(one_pass.source, one_pass.entry_point)[1].items()
    slots = [slot for _, slot in slots_in_use(one_pass)]
    yield "maxUniformBuffersPerShaderStage", (uniforms := sum(each.kind == "uniform" for each in slots))
    yield "maxStorageBuffersPerShaderStage", len(slots) - uniforms
    yield "maxImmediateSize", len(one_pass.immediates)
    for slot in slots:
        size = slot.size or (len(slot.resource) if isinstance(slot.resource, bytes) else slot.resource.nbytes)
        yield f"max{'Uniform' if slot.kind == 'uniform' else 'Storage'}BufferBindingSize", size
        yield "maxBufferSize", size
        yield "maxBindGroups", slot.group + 1
        yield "maxBindingsPerBindGroup", slot.binding + 1
