"""A dispatch as data: bindings, typed uniforms, a grid and rendered WGSL. Needs no GPU."""

from .bindings import Binding, View, atomic, read, write
from .plan import Capabilities, Dispatch, ErrorFlag, Plan, repeated
from .tensor import Records, Tensor
from .uniforms import Struct, Uniform, array, f32, i32, u32, vector

__all__ = [
    "Binding",
    "Capabilities",
    "Dispatch",
    "ErrorFlag",
    "Plan",
    "Records",
    "Struct",
    "Tensor",
    "Uniform",
    "View",
    "array",
    "atomic",
    "f32",
    "i32",
    "read",
    "repeated",
    "u32",
    "vector",
    "write",
]
