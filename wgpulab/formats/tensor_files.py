"""Arrays in .npy, .npz, .pb and text files, and ONNX models. Nothing is unpickled."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ..core import dtypes, shapes
from ..core.dtypes import Array, DType
from ..core.errors import Error, InputError
from ..models.protos import to_array
from ..numerics import array_text, pasted
from .files import read_bytes, read_text

BINARY_SUFFIXES = (".npy", ".npz", ".pb")
_DAMAGE = (
    ValueError,
    TypeError,
    SyntaxError,
    EOFError,
    RuntimeError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)

_Proto = TypeVar("_Proto", onnx.ModelProto, onnx.TensorProto)


def read_arrays(path: Path, dtype: DType | None = None) -> dict[str, Array]:
    """The file's arrays by name, in its order. `dtype` is for text, and for bfloat16, which NumPy saves unnamed."""
    suffix = path.suffix.lower()
    if suffix == ".pb":
        tensor = _read_proto(path, onnx.TensorProto())
        with _reading(path):
            shapes.parse(tensor.dims)
            if onnx.external_data_helper.uses_external_data(tensor):
                onnx.external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
                tensor.ClearField("data_location")
            return {tensor.name or path.stem: dtypes.as_array(to_array(tensor), "It")}
    text = None if suffix in BINARY_SUFFIXES else read_text(path)
    with _reading(path):
        if text is not None:
            is_table = suffix in (".csv", ".tsv") or not array_text.names_its_dtype(text)
            return {path.stem: pasted.parse(text, dtype, is_file=True) if is_table else array_text.parse(text, dtype)}
        if suffix == ".npz":
            return _read_npz(path, dtype)
        with path.open("rb") as file:
            return {path.stem: _read_npy(file, path.stat().st_size, dtype)}


def read_model(path: Path) -> onnx.ModelProto:
    """The model with its external data, which ONNX only takes from files inside the model's folder."""
    model = _read_proto(path, onnx.ModelProto())
    if not model.HasField("graph"):
        raise InputError(f"{path} is not an ONNX model: it has no graph.")
    with _reading(path):
        onnx.load_external_data_for_model(model, str(path.parent))
    return model


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (Error, onnx.checker.ValidationError, *_DAMAGE) as error:
        kind = type(error) if isinstance(error, Error) else InputError
        raise kind(f"Cannot read {path}: {str(error).rstrip('.')}.") from None


def _read_proto(path: Path, proto: _Proto) -> _Proto:
    data = read_bytes(path)
    try:
        proto.ParseFromString(data)
    except DecodeError:
        is_pointer = data.startswith(b"version https://git-lfs")
        why = (
            "it only points to one, which `git lfs pull` fetches" if is_pointer else "it is damaged, or something else"
        )
        raise InputError(f"{path} is not an ONNX {type(proto).__name__}: {why}.") from None
    return proto


def _read_npz(path: Path, dtype: DType | None) -> dict[str, Array]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        if (size := sum(entry.file_size for entry in archive.infolist())) > shapes.MAX_BYTES:
            raise InputError(f"it unpacks to {size:,} bytes, over the limit of {shapes.MAX_BYTES:,}")
        for entry in archive.infolist():
            with archive.open(entry) as file:
                arrays[entry.filename.removesuffix(".npy")] = _read_npy(file, entry.file_size, dtype)
    if not arrays:
        raise InputError("it holds no arrays")
    return arrays


def _read_npy(file: IO[bytes], size: int, dtype: DType | None) -> Array:
    # The header comes first, since NumPy would allocate whatever it promises.
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, stored = read_header(file)
    shapes.check_size(shapes.parse(shape), stored.itemsize)
    if stored.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded")
    if math.prod(shape) * stored.itemsize > size - file.tell():
        raise InputError(f"it is too short for its shape, {shape}")
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    if stored == np.dtype("V2"):
        if dtype != dtypes.BFLOAT16:
            raise InputError("it holds unnamed 2-byte values, as NumPy saves bfloat16; state that dtype if so")
        array = array.view(dtypes.BFLOAT16.numpy)
    return dtypes.as_array(array, "It")
