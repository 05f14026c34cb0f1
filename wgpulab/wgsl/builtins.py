"""WGSL's built-in functions: the types that each takes and gives, and the value of those that only compute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from . import types
from .syntax import Value
from .types import ABSTRACT_FLOAT, BOOL, F32, I32, NOTHING, U32, Matrix, Mismatch, Pointer, Scalar, Type, Vector

_Types: TypeAlias = Sequence[Type]
# From the arguments' types to those that they convert to, and the result's.
_Signature: TypeAlias = Callable[[_Types], tuple[_Types, Type]]
_Compute: TypeAlias = Callable[..., Value]


@dataclass(frozen=True)
class Builtin:
    signature: _Signature
    compute: _Compute | None = None  # on values as in operators.py. None if it involves memory or other threads


def _unified(given: _Types, kinds: str) -> Any:
    """The scalar or vector type that all convert to. `kinds` are NumPy's."""
    found = types.common(given)
    if found.scalar is types.ABSTRACT_INT and "i" not in kinds:
        found = found.with_scalar(ABSTRACT_FLOAT if "f" in kinds else U32)
    if not isinstance(found, Scalar | Vector) or not found.scalar or found.scalar.numpy.kind not in kinds:
        raise Mismatch
    return found


def _generic(
    kinds: str, parameters: str, result: str | Callable[[Any], Type] = "T", concrete: bool = False
) -> _Signature:
    """Each letter is a parameter: T is the one generic type, S its scalar, u a u32, and n an i32 or a u32."""

    def signature(given: _Types) -> tuple[_Types, Type]:
        if len(given) != len(parameters):
            raise Mismatch(f"it takes {len(parameters)} {'argument' if len(parameters) == 1 else 'arguments'}")
        found = _unified([each for each, letter in zip(given, parameters, strict=True) if letter == "T"], kinds)
        scalars = [each for each, letter in zip(given, parameters, strict=True) if letter == "S"]
        found = found.with_scalar(types.common([found.scalar, *scalars]))
        found = found.concrete() if concrete else found
        named = {"T": found, "S": found.scalar, "u": U32, "n": I32 if given[-1] is I32 else U32}
        return [named[letter] for letter in parameters], named[result] if isinstance(result, str) else result(found)

    return signature


def _fixed(*listed: Type) -> _Signature:
    return lambda given: (listed[:-1], listed[-1])


def _select(given: _Types) -> tuple[_Types, Type]:
    found = _generic("biuf", "TT")(given[:2])[1]
    return [found, found, BOOL if given[-1] is BOOL else found.with_scalar(BOOL)], found


def _mix(given: _Types) -> tuple[_Types, Type]:
    return _generic("f", "TTS" if given and isinstance(given[-1], Scalar) else "TTT")(given)


def _ldexp(given: _Types) -> tuple[_Types, Type]:
    found = _generic("f", "T", concrete=I32 in (each.scalar for each in given[1:]))(given[:1])[1]
    return [found, found.with_scalar(I32)], found


def _of_matrix(result: Callable[[Matrix], Type]) -> _Signature:
    def signature(given: _Types) -> tuple[_Types, Type]:
        if not given or not isinstance(given[0], Matrix):
            raise Mismatch
        return given[:1], result(given[0])

    return signature


def _of_pointer(target: type, operands: int, result: Callable[[Any], Type]) -> _Signature:
    def signature(given: _Types) -> tuple[_Types, Type]:
        if not (given and isinstance(pointer := given[0], Pointer) and isinstance(pointer.target, target)):
            raise Mismatch("it takes a pointer, such as &x" if given and not isinstance(given[0], Pointer) else "")
        return [pointer, *[pointer.target.scalar or NOTHING] * operands], result(pointer.target)

    return signature


@cache
def _result_struct(name: str, **members: Type) -> Type:
    return types.Struct(f"the result of {name}", [types.Field(*each) for each in members.items()])


def _bit_matrix(x: Value) -> Value:
    """Each lane's bits along a new last axis, the lowest first."""
    return np.unpackbits(np.ascontiguousarray(x)[..., None].view(np.uint8), axis=-1, bitorder="little")


def _zeros_before_one(bits: Value) -> Value:
    return np.where(bits.any(-1), bits.argmax(-1), bits.shape[-1])


def _first_bit(x: Value, leading: bool) -> Value:
    bits = _bit_matrix(np.where(x < 0, ~x, x) if leading else x)
    place = bits.shape[-1] - 1 - bits[..., ::-1].argmax(-1) if leading else bits.argmax(-1)
    return np.where(bits.any(-1), place, -1).astype(x.dtype)


def _bit_field(x: Value, offset: Value, count: Value) -> tuple[Value, Value, Value]:
    """The width, and the offset and the count as cut to it, in x's type. NumPy shifts a whole width out."""
    width = 8 * x.itemsize
    offset = np.minimum(offset, width)
    return width, offset.astype(x.dtype), np.minimum(count, width - offset).astype(x.dtype)


def _extract_bits(x: Value, offset: Value, count: Value) -> Value:
    width, offset, count = _bit_field(x, offset, count)
    return np.where(count == 0, 0, (x << (width - offset - count)) >> (width - count)).astype(x.dtype)


def _insert_bits(x: Value, new: Value, offset: Value, count: Value) -> Value:
    _, offset, count = _bit_field(x, offset, count)
    mask = ((np.ones_like(x) << count) - 1) << offset
    return (x & ~mask) | ((new << offset) & mask)


def reinterpreted(x: Value, dtype: Any) -> Value:
    return np.ascontiguousarray(x).view(dtype)


def _dot(a: Value, b: Value) -> Value:
    return (a * b).sum(-1, a.dtype, keepdims=True)


def _length(x: Value) -> Value:
    return np.sqrt(_dot(x, x)) if x.shape[-1] > 1 else np.abs(x)


def _refract(ray: Value, normal: Value, ratio: Value) -> Value:
    k = 1 - ratio * ratio * (1 - _dot(normal, ray) ** 2)
    return np.where(k < 0, 0, ratio * ray - (ratio * _dot(normal, ray) + np.sqrt(k)) * normal)


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _packing() -> dict[str, Builtin]:
    found = {}

    def add(name: str, vector: Vector, stored: Any, pack: _Compute, unpack: _Compute) -> None:
        found[f"pack{name}"] = Builtin(_fixed(vector, U32), lambda x: reinterpreted(pack(x).astype(stored), np.uint32))
        found[f"unpack{name}"] = Builtin(
            _fixed(U32, vector), lambda x: unpack(reinterpreted(x, stored).astype(vector.item.numpy))
        )

    def add_normalised(name: str, lanes: int, stored: Any) -> None:
        top, low = np.iinfo(stored).max, -1 if np.iinfo(stored).min else 0
        pack, unpack = lambda x: np.floor(0.5 + top * np.clip(x, low, 1)), lambda x: np.maximum(x / top, -1)
        add(name, Vector(F32, lanes), stored, pack, unpack)

    def add_bytes(letter: str, scalar: Scalar, stored: Any) -> None:
        add(f"4x{letter}8", Vector(scalar, 4), stored, np.asarray, np.asarray)
        pack, unpack, limits = found[f"pack4x{letter}8"], found[f"unpack4x{letter}8"].compute, np.iinfo(stored)
        assert unpack
        found[f"pack4x{letter}8Clamp"] = Builtin(
            pack.signature, lambda x: reinterpreted(np.clip(x, limits.min, limits.max).astype(stored), np.uint32)
        )
        found[f"dot4{letter}8Packed"] = Builtin(_fixed(U32, U32, scalar), lambda a, b: _dot(unpack(a), unpack(b)))

    add("2x16float", Vector(F32, 2), np.float16, np.asarray, np.asarray)
    for lanes, bits in ((4, 8), (2, 16)):
        add_normalised(f"{lanes}x{bits}snorm", lanes, f"int{bits}")
        add_normalised(f"{lanes}x{bits}unorm", lanes, f"uint{bits}")
    add_bytes("I", I32, np.int8)
    add_bytes("U", U32, np.uint8)
    return found


def _all(signature: _Signature, names: str = "", **computed: _Compute) -> dict[str, Builtin]:
    return dict.fromkeys(names.split(), Builtin(signature)) | {
        name: Builtin(signature, compute) for name, compute in computed.items()
    }


_AS_IN_NUMPY = "acos acosh asin asinh atan atanh ceil cos cosh degrees exp exp2 floor log log2 radians sin sinh sqrt tan tanh trunc"  # noqa: E501
_BALLOT = Vector(U32, 4)

BUILTINS: dict[str, Builtin] = {
    **_all(
        _generic("f", "T"),
        **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
        fract=lambda x: x - np.floor(x),
        inverseSqrt=lambda x: 1 / np.sqrt(x),
        normalize=lambda x: x / _length(x),
        round=np.rint,
        saturate=lambda x: np.clip(x, 0, 1),
    ),
    **_all(_generic("f", "T", concrete=True), quantizeToF16=lambda x: x.astype(np.float16).astype(x.dtype)),
    **_all(
        _generic("f", "TT"),
        atan2=np.atan2,
        cross=lambda a, b: np.roll(a * np.roll(b, -1, -1) - np.roll(a, -1, -1) * b, -1, -1),
        pow=np.power,
        reflect=lambda ray, normal: ray - 2 * _dot(normal, ray) * normal,
        step=lambda edge, x: (edge <= x).astype(x.dtype),
    ),
    **_all(
        _generic("f", "TTT"),
        faceForward=lambda a, b, c: np.where(_dot(b, c) < 0, a, -a),
        fma=lambda a, b, c: (a.astype(np.float64) * b + c).astype(a.dtype),
        smoothstep=_smoothstep,
    ),
    **_all(_generic("f", "TTS"), refract=_refract),
    **_all(_generic("f", "T", "S"), length=_length),
    **_all(_generic("f", "TT", "S"), distance=lambda a, b: _length(a - b)),
    **_all(_generic("iuf", "T"), abs=np.abs, sign=np.sign),
    **_all(_generic("iuf", "TT"), max=np.fmax, min=np.fmin),
    **_all(_generic("iuf", "TTT"), clamp=lambda x, low, high: np.fmin(np.fmax(x, low), high)),
    **_all(_generic("iuf", "TT", "S"), dot=_dot),
    **_all(_generic("b", "T", "S"), all=lambda x: x.all(-1, keepdims=True), any=lambda x: x.any(-1, keepdims=True)),
    **_all(_select, select=lambda no, yes, condition: np.where(condition, yes, no)),
    **_all(_mix, mix=lambda a, b, t: a * (1 - t) + b * t),
    **_all(_ldexp, ldexp=np.ldexp),
    **_all(
        _generic("f", "T", lambda x: _result_struct("frexp", fract=x, exp=x.with_scalar(I32)), concrete=True),
        frexp=np.frexp,
    ),
    **_all(_generic("f", "T", lambda x: _result_struct("modf", fract=x, whole=x), concrete=True), modf=np.modf),
    **_all(
        _of_matrix(lambda x: x.item.item),
        determinant=lambda x: np.linalg.det(x.astype(float))[..., None].astype(x.dtype),
    ),
    **_all(_of_matrix(lambda x: Matrix(Vector(x.item.item, x.count), x.item.count)), transpose=np.matrix_transpose),
    **_all(
        _generic("iu", "T", concrete=True),
        countLeadingZeros=lambda x: _zeros_before_one(_bit_matrix(x)[..., ::-1]).astype(x.dtype),
        countOneBits=lambda x: _bit_matrix(x).sum(-1, x.dtype),
        countTrailingZeros=lambda x: _zeros_before_one(_bit_matrix(x)).astype(x.dtype),
        firstLeadingBit=lambda x: _first_bit(x, leading=True),
        firstTrailingBit=lambda x: _first_bit(x, leading=False),
        reverseBits=lambda x: reinterpreted(np.packbits(_bit_matrix(x)[..., ::-1], -1, "little"), x.dtype)[..., 0],
    ),
    **_all(_generic("iu", "Tuu", concrete=True), extractBits=_extract_bits),
    **_all(_generic("iu", "TTuu", concrete=True), insertBits=_insert_bits),
    **_packing(),
    **_all(_of_pointer(types.Array, 0, lambda x: U32), "arrayLength"),
    **_all(_of_pointer(Type, 0, lambda x: x.item if isinstance(x, types.Atomic) else x), "workgroupUniformLoad"),
    **_all(_of_pointer(types.Atomic, 0, lambda x: x.item), "atomicLoad"),
    **_all(_of_pointer(types.Atomic, 1, lambda x: NOTHING), "atomicStore"),
    **_all(
        _of_pointer(types.Atomic, 1, lambda x: x.item),
        "atomicAdd atomicSub atomicMax atomicMin atomicAnd atomicOr atomicXor atomicExchange",
    ),
    **_all(
        _of_pointer(types.Atomic, 2, lambda x: _result_struct("a compare-exchange", old_value=x.item, exchanged=BOOL)),
        "atomicCompareExchangeWeak",
    ),
    **_all(
        _generic("f", "T", concrete=True),
        "dpdx dpdxCoarse dpdxFine dpdy dpdyCoarse dpdyFine fwidth fwidthCoarse fwidthFine",
    ),
    **_all(_fixed(NOTHING), "workgroupBarrier storageBarrier textureBarrier subgroupBarrier"),
    **_all(
        _generic("iuf", "T"),
        "subgroupAdd subgroupMul subgroupMin subgroupMax subgroupExclusiveAdd subgroupExclusiveMul "
        "subgroupInclusiveAdd subgroupInclusiveMul subgroupBroadcastFirst quadSwapX quadSwapY quadSwapDiagonal",
    ),
    **_all(_generic("iu", "T"), "subgroupAnd subgroupOr subgroupXor"),
    **_all(_generic("iuf", "Tn"), "subgroupBroadcast subgroupShuffle quadBroadcast"),
    **_all(_generic("iuf", "Tu"), "subgroupShuffleUp subgroupShuffleDown subgroupShuffleXor"),
    **_all(_fixed(BOOL, BOOL), "subgroupAll subgroupAny"),
    **_all(_fixed(BOOL), "subgroupElect"),
    **_all(lambda given: ([BOOL][: len(given)], _BALLOT), "subgroupBallot"),  # wgpu lets the predicate be left out
}
