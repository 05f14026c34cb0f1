"""ONNX Runtime's normalisations: of a sum with a residual, or of a sum of embeddings."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, Array
from ...core.errors import InputError
from ...numerics import balls
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ...program import Tensor
from ..common.composing import add_in_order, renamed, require_shape
from ..common.formulas import sum_in_order, through
from ..common.precision import attribute, cast
from ..common.steps import Recipe, Steps, recipe_kernels
from ..spec.microsoft import FLOATS, refuse, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.registry import OPS as REGISTERED
from ..spec.sampling import Sampling
from ..spec.schemas import ONNX
from . import ops
from .kernels import KERNELS, adds_as_it_reads
from .problem import STANDARD, Normalisation, Statistic

_ROWS_OF_A_TABLE = 11


def _centres(node: Node) -> bool:
    return "Simplified" not in node.op


def _normalise(
    steps: Steps,
    node: Node,
    terms: Sequence[Tensor],
    gamma: Tensor,
    beta: Tensor | None,
    statistics: Mapping[str, Tensor],
) -> list[Tensor]:
    """Give the result, the statistics, and then the sum of the terms if that is the node's last output."""
    x, shows_total = terms[0], node.output_count == len(node.schema.outputs)
    problem = Normalisation(
        node.op,
        x,
        (len(x.shape) - 1,),
        Tensor(node.dtype, x.shape),
        STANDARD if _centres(node) else Statistic("squares", "root"),
        attribute(node, "epsilon"),
        {"scale": gamma} | ({"bias": beta} if beta else {}),
        statistics=statistics,
    )
    if not steps.naive and adds_as_it_reads(problem, steps.capabilities):
        total = Tensor(node.dtype, x.shape)
        problem = replace(problem, addends=tuple(terms[1:]), total=total if shows_total else None)
    else:
        sums = add_in_order(steps, terms, *dict.fromkeys([FLOAT32, node.dtype][: 1 + shows_total]))
        problem, total = replace(problem, x=sums[0]), sums[-1]
    return [*steps.solve(KERNELS, problem), *[total] * shows_total]


def _expect(node: Node, terms: Sequence[Array], gamma: Array, beta: Array | None) -> list[Expected]:
    """The result, the mean, the inverse of the deviation, and the sum of the terms."""
    epsilon = attribute(node, "epsilon")

    def formula(arithmetic: Arithmetic) -> list[Any]:
        total = sum_in_order(arithmetic, terms)
        count, zeros = total.shape[-1], arithmetic.hold(np.zeros((*total.shape[:-1], 1)))
        mean = total.sum(-1, keepdims=True) / count if _centres(node) else zeros
        centred = total - mean
        variance = (centred * centred).sum(-1, keepdims=True) / count
        deviation = through(variance, lambda each: np.sqrt(each + epsilon), 3, lowest=0)
        y = centred / deviation * arithmetic.load(gamma)
        return [y if beta is None else y + arithmetic.load(beta), mean, 1 / deviation, total]

    return balls.expect(formula, node.dtype.arithmetic, [node.dtype, FLOAT32, FLOAT32, node.dtype])


def _skip_operands(node: Node) -> tuple[list[int], int | None]:
    """The positions of the terms that are given, and of beta if it is."""
    bias = 4 if _centres(node) else 3
    return [at for at in (0, 1, bias) if node.optional_tensor(at)], 3 if bias == 4 and node.optional_tensor(3) else None


def _lower_skip(node: Node) -> Recipe:
    x, _, gamma = node.tensors[:3]
    if len(x.shape) < 2:
        raise InputError(f"{node.op} needs an input of rank 2 or more, not shape {x.shape}.", "shape")
    require_shape(node, 1, x.shape, (1, *x.shape[1:]), x.shape[-2:])
    for position in (2, 3, 4):
        require_shape(node, position, x.shape[-1:])
    places, beta = _skip_operands(node)

    def recipe(steps: Steps) -> Sequence[Tensor]:
        terms = [each for at in places if (each := node.operands[at])]
        row = Tensor(FLOAT32, (*x.shape[:-1], 1))
        statistics = dict.fromkeys(("mean", "inverse")[: 0 if node.omitted_outputs else node.output_count - 1], row)
        return _normalise(steps, node, terms, gamma, node.operands[beta] if beta else None, statistics)

    return recipe


def _skip_reference(node: Node) -> Sequence[Expected]:
    places, beta = _skip_operands(node)
    terms = [each for at in places if (each := node.optional_input(at)) is not None]
    outputs = _expect(node, terms, node.inputs[2], node.optional_input(beta) if beta else None)
    return [outputs[at] for at in range(node.output_count) if at not in node.omitted_outputs]


def _sample_skip(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "the input's, and optionally the skip's")
    shape = sampling.shapes[0]
    rows = [sampling.make(shape), sampling.ordinary(sampling.shape(1, shape))]
    return [*rows, *(sampling.ordinary(shape[-1:]) for _ in sampling.schema.inputs[2:])]


def _lookups(node: Node) -> list[tuple[Tensor, Tensor]]:
    """Each table, with the ids that index it."""
    ids, segments, words, positions, segment_table = map(node.optional_tensor, range(5))
    assert ids and words and positions
    places = node.optional_tensor(8) or Tensor.holding(np.arange(math.prod(ids.shape[1:2]), dtype=np.int32)[None])
    return [(words, ids), (positions, places), *([(segment_table, segments)] if segments and segment_table else [])]


def _lower_embed(node: Node) -> Recipe:
    ids, lookups, mask = node.tensors[0], _lookups(node), node.optional_tensor(7)
    if len(ids.shape) != 2 or any(len(table.shape) != 2 for table, _ in lookups):
        raise InputError("input_ids and the embedding tables must have rank 2.", "shape")
    if (node.optional_tensor(1) is None) != (node.optional_tensor(4) is None):
        raise InputError("segment_ids and segment_embedding must be given together.", "inputs")
    width, (gamma, beta) = lookups[0][0].shape[1], node.operands[5:7]
    for position, allowed in {1: [ids.shape], 7: [ids.shape], 8: [ids.shape, (1, ids.shape[1])]}.items():
        require_shape(node, position, *allowed)
    for position in (5, 6):
        require_shape(node, position, (width,))
    if any(table.shape[1] != width for table, _ in lookups):
        raise InputError(f"Every embedding table must be {width} wide, as word_embedding is.", "shape")

    def recipe(steps: Steps) -> Sequence[Tensor]:
        assert gamma
        terms = [steps.run("Gather", table, places) for table, places in lookups]
        outputs = _normalise(steps, node, terms, gamma, beta, {})
        if node.output_count > 1:
            is_set = cast(steps, steps.run("Equal", mask, 1), INT32) if mask else steps.run("Sub", ids, ids)
            outputs.insert(1, steps.run("ReduceSum", is_set, axes=[1], keepdims=0))
        return outputs

    return recipe


def _embed_reference(node: Node) -> Sequence[Expected]:
    gather, mask = REGISTERED["Gather"], node.optional_input(7)
    terms = [gather.expect(gather.bind(each, {}))[0].value for each in _lookups(node)]
    gamma, beta = node.optional_input(5), node.optional_input(6)
    assert gamma is not None
    counts = np.zeros(len(terms[0])) if mask is None else (mask == 1).sum(1)
    y, *_, total = _expect(node, terms, gamma, beta)
    return [y, Expected(counts.astype(np.int32)), total][: node.output_count]


def _sample_embed(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "the output's: batch x tokens x width")
    if len(shape := sampling.shapes[0]) != 3:
        raise InputError(f"The shape is the output's, batch x tokens x width, not {shape}.", "shape")
    (batch, tokens, width), rng = shape, sampling.rng
    ids = [rng.integers(rows, size=(batch, tokens), dtype=np.int32) for rows in (_ROWS_OF_A_TABLE, 2)]
    others = [sampling.ordinary(each) for each in ((tokens, width), (2, width), (width,), (width,))]
    mask = np.arange(tokens) <= rng.integers(max(tokens, 1), size=(batch, 1))
    return [*ids, sampling.make((_ROWS_OF_A_TABLE, width)), *others, mask.astype(np.int32)]


def _embed_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    return [[None, "w"][-x.ndim :] if x.dtype != np.int32 else ["b" if len(x) > 1 else None, "s"] for x in node.inputs]


_EPSILON = setting("epsilon", "FLOAT", 1e-12, "Added to the variance.")
_declare = partial(
    Op,
    kernels=recipe_kernels(
        "skip normalisation",
        "steps",
        "The normalisation family's kernel, on the terms' sum in float32. A GPU adds them as it reads them.",
        "The same in plain floats, with the variance as E[x²] − E[x]².",
    ),
    bound="normalised",
    nan_rule="A row with a NaN is all NaN, and so is one with an infinity if the mean is taken out.",
    example_shape="2x4x6",
)
_skip = partial(
    _declare,
    lower=_lower_skip,
    reference=_skip_reference,
    sample=_sample_skip,
    test_cases=["shape=2x3x20 outputs=4", "shape=2x3x8 outputs=4 rare_outputs=0"],
)
_SKIP_OUTPUTS = "output mean? inv_std_var? input_skip_bias_sum?"

OPS = [
    renamed(
        ops.OPS,
        "RMSNormalization",
        signature(
            "SimplifiedLayerNormalization",
            "X scale:V",
            "Y inv_std_var?",
            setting("axis", "INT", -1, "The first of the axes that are normalised."),
            setting("epsilon", "FLOAT", 1e-5, "Added to the mean square."),
            setting("stash_type", "INT", 1, "The type that the mean square is computed in."),
            types=dict.fromkeys("TV", (*FLOATS, FLOAT64)),
            domain=ONNX,
        ),
        lambda node: refuse(node, "inv_std_var"),
    ),
    _skip(
        **signature(
            "SkipLayerNormalization", "input skip gamma beta? bias?", _SKIP_OUTPUTS, _EPSILON, rare_outputs=(1, 2)
        )
    ),
    _skip(
        **signature(
            "SkipSimplifiedLayerNormalization", "input skip gamma bias?", _SKIP_OUTPUTS, _EPSILON, rare_outputs=(1, 2)
        )
    ),
    _declare(
        **signature(
            "EmbedLayerNormalization",
            "input_ids:int32 segment_ids?:int32 word_embedding position_embedding segment_embedding? gamma beta "
            "mask?:int32 position_ids?:int32",
            "output mask_index? embedding_sum?",
            _EPSILON,
            setting("mask_index_type", "INT", None, "Which kind of mask_index a later Attention expects."),
            types={"T": (FLOAT32, FLOAT16)},
            principal="word_embedding",
        ),
        lower=_lower_embed,
        reference=_embed_reference,
        sample=_sample_embed,
        example_attrs=lambda example: {"outputs": 2},  # ONNX Runtime refuses a node without mask_index.
        axis_labels=_embed_labels,
        test_cases=["shape=2x5x12 outputs=3"],
    ),
]
