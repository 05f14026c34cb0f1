"""The ops by key. Importing wgpulab.ops fills it."""

import copyreg
from collections.abc import Iterable
from typing import Any

from ...core.errors import UnsupportedError, unknown
from . import schemas
from .op import Op

OPS: dict[str, Op] = {}
FAMILY_OF: dict[Op, str] = {}
_BY_TYPED_NAME: dict[str, Op] = {}


def register(families: Iterable[tuple[str, Iterable[Op]]]) -> None:
    FAMILY_OF.update({op: family for family, ops in families for op in ops})
    for op in sorted(FAMILY_OF, key=lambda op: (op.domain != schemas.ONNX, op.key)):
        OPS[op.key] = _BY_TYPED_NAME[f"{op.domain}.{op.name}".lower()] = op
        if op.domain == schemas.ONNX and op.schemas:  # ONNX Runtime's own, though models hold it in ONNX's domain
            _BY_TYPED_NAME[f"{schemas.MICROSOFT}.{op.name}".lower()] = op
        # A bare name means ONNX's op where that domain has one.
        if op.domain == schemas.ONNX or op.name not in schemas.onnx_definitions():
            _BY_TYPED_NAME.setdefault(op.name.lower(), op)


def find_op(name: Any) -> Op:
    """The op with this name, in any case, with or without its domain before it."""
    typed = str(name).strip().lower()
    if typed in _BY_TYPED_NAME:
        return _BY_TYPED_NAME[typed]
    for onnx_name in schemas.onnx_definitions():
        if onnx_name.lower() == typed.removeprefix(f"{schemas.ONNX}."):
            raise UnsupportedError(f"wgpulab has no kernel for {onnx_name}. wl.ops() lists those it has.", "op")
    raise unknown("op", name, OPS)


copyreg.pickle(Op, lambda op: (find_op, (op.key,)))  # another process has its own
