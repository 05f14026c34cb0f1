"""How one dispatch sees a buffer."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..core import shapes
from ..core.dtypes import DType
from ..core.errors import ProgramError
from ..core.shapes import Shape
from .tensor import Buffer, Records
from .uniforms import Struct, Uniform, array, u32

Access: TypeAlias = Literal["read", "write", "atomic"]


@dataclass(frozen=True)
class View:
    """An index space over a buffer. Strides count elements; 0 broadcasts."""

    shape: Shape
    strides: Shape

    @classmethod
    def contiguous(cls, shape: Shape) -> "View":
        return cls(shape, shapes.strides(shape))


@dataclass(frozen=True)
class BindingType:
    """All of a binding that the shader's text depends on."""

    element: DType | Struct
    access: Access
    width: int
    rank: int


@dataclass(frozen=True)
class Binding:
    buffer: Buffer
    access: Access
    width: int = 1  # elements moved by one access: 1 or 4
    view: View | None = None

    def __post_init__(self) -> None:
        if self.width not in (1, 4):
            raise ProgramError(f"A binding moves 1 or 4 elements at a time, not {self.width}.")

    @property
    def type(self) -> BindingType:
        element = self.buffer.struct if isinstance(self.buffer, Records) else self.buffer.dtype
        return BindingType(element, self.access, self.width, len(self._view.shape))

    @property
    def _view(self) -> View:
        whole = (self.buffer.size,) if isinstance(self.buffer, Records) else self.buffer.shape
        return self.view or View.contiguous(whole)

    def index_uniforms(self, name: str) -> dict[str, Uniform]:
        """What the index helpers read. Only those that the shader reaches are kept."""
        view = self._view
        return {
            f"{name}_dims": array("u32", view.shape),
            f"{name}_steps": array("u32", view.strides),
            f"{name}_count": u32(self.buffer.size),
        }


def read(buffer: Buffer, width: int = 1, view: View | None = None) -> Binding:
    """Bind a buffer for reading. Under the name `x`, the shader gets `x_get(i)`.

    Parameters:
        buffer: The tensor.
        width: How many elements one access moves: 1, or 4 for `x_get4(q)`.
        view: The shape and strides that the index helpers use. By default they are the tensor's own.

    Examples:
        >>> from wgpulab.program import Tensor, read
        >>> read(Tensor.holding(np.ones(8, np.float32)), width=4).access
        'read'
    """
    return Binding(buffer, "read", width, view)


def write(buffer: Buffer, width: int = 1, view: View | None = None) -> Binding:
    """Bind a buffer for writing. Under the name `y`, the shader gets `y_set(i, value)` and `y_get(i)`.

    Parameters:
        buffer: The tensor.
        width: How many elements one access moves: 1, or 4 for `y_set4(q, values)`.
        view: The shape and strides that the index helpers use. By default they are the tensor's own.

    Examples:
        >>> from wgpulab.program import Tensor, write
        >>> write(Tensor.holding(np.zeros(8, np.float32))).access
        'write'
    """
    return Binding(buffer, "write", width, view)


def atomic(buffer: Buffer, view: View | None = None) -> Binding:
    """Bind a buffer that several threads update. Under the name `y`, the shader gets `y_atomic_add` and the like.

    Parameters:
        buffer: The tensor.
        view: The shape and strides that the index helpers use. By default they are the tensor's own.

    Examples:
        >>> from wgpulab.program import Tensor, atomic
        >>> atomic(Tensor.holding(np.zeros(8, np.uint32))).access
        'atomic'
    """
    return Binding(buffer, "atomic", 1, view)
