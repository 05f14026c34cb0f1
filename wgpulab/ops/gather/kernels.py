"""What the ops that read at indices have in common."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError
from ...core.shapes import Shape, check_size
from ...program import Binding, Tensor, Uniform, atomic, read
from ..common import indices as checks
from ..common.moving import Items
from ..common.steps import Steps
from ..move import kernels as move
from ..spec.sampling import Sampling

KERNELS = replace(move.KERNELS, name="gather", takes_indices=True)
_HOT_INDICES = 3  # under the duplicate_indices pattern


class Indices:
    """An input of indices. `target` words what the one at a place must fit, for the error."""

    def __init__(self, name: str, tensor: Tensor, target: Callable[[Sequence[int]], str]) -> None:
        self.name, self.tensor, self.target = name, tensor, target

    def add_pass(
        self,
        steps: Steps,
        items: Items,
        source: str,
        y: Tensor,
        columns: int,
        bindings: Mapping[str, Binding],
        uniforms: Mapping[str, Uniform],
        **options: Hashable,
    ) -> Sequence[Tensor]:
        """Write y from a source that checks the indices as it reads them. An empty y reads none."""
        if y.size:
            fault = checks.bad_index(self.name, self.tensor, self.target)
            flat = self.tensor.reshaped((self.tensor.size,))
            bindings = {**bindings, "indices": read(flat), "bad_index": atomic(fault.flag)}
            options["index_bits"] = flat.dtype.bits
            steps.add(items.dispatch(f"gather/{source}.wgsl", y, columns, bindings, uniforms, **options))
            steps.faults.append(fault)
        return [y]

    def checked(self, lowest: Array | int, highest: Array | int) -> Array:
        """The values, for a reference."""
        values = self.tensor.read()
        if len(bad := np.flatnonzero((values < lowest) | (values > highest))):
            raise checks.out_of_range(self.name, self.tensor, int(bad[0]), self.target)
        return values


def draw_indices(sampling: Sampling, shape: Shape, sizes: Shape | int) -> Array:
    """Indices into axes of `sizes`, which lie along the last axis if there are several. Some count from the end."""
    check_size(shape, 8)
    limits = np.array(sizes, np.int64)
    if 0 in shape:
        return np.zeros(shape, np.int64)
    if not limits.all():
        raise InputError("The data is empty where it is indexed, so there can be no indices.", "shape")
    drawn = sampling.rng.integers(
        np.minimum(limits, _HOT_INDICES) if sampling.pattern.needs_indices else limits, size=shape
    )
    return np.asarray(drawn - limits * (sampling.rng.random(shape) < 0.25), np.int64)
