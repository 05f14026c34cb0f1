"""A reference that is written in PyTorch, which wgpulab never imports itself."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ...core import dtypes
from ...core.dtypes import Array


def taking_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """One that takes arrays, whether this takes arrays or tensors."""
    return partial(_call, function) if "torch" in sys.modules else function


def _call(function: Callable[..., Any], /, *arrays: Array, **attributes: Any) -> Any:
    try:
        results = function(*arrays, **attributes)
    except (TypeError, AttributeError) as error:
        # Nothing in a function says which it takes, but both PyTorch and Python name the type that does not fit.
        if "numpy.ndarray" not in str(error):
            raise
        results = function(*(sys.modules["torch"].from_numpy(x.copy()) for x in arrays), **attributes)
    return tuple(map(dtypes.from_torch, results)) if isinstance(results, tuple) else dtypes.from_torch(results)
