"""ONNX Runtime's MoE and QMoE."""

import math
from collections.abc import Hashable, Sequence
from functools import partial

from ...core.dtypes import UINT8, Array
from ...core.errors import InputError
from ...core.shapes import ceil_div
from ...numerics import bits
from ...program import Tensor
from ..common.composing import named, random_bytes
from ..common.steps import COMPOSITE
from ..spec.cost import Cost
from ..spec.microsoft import FLOATS, setting, signature
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from . import layers, reference
from .mixture import ACTIVATIONS, Mixture

_EXPERTS_IN_EXAMPLES = 4


def _sample_layer(sampling: Sampling, name: str, experts: int, outputs: int, inputs: int) -> list[Array]:
    """Draw weights that keep the size of the layer's input, as a trained one's do, and a bias."""
    size, bias = 1 / math.sqrt(inputs or 1), sampling.ordinary((experts, outputs))
    if sampling.schema.op == "MoE":
        return [bits.round_to(bits.widen(sampling.ordinary((experts, outputs, inputs))) * size, sampling.dtype), bias]
    width, block = layers.code_bits(sampling.attrs, name), sampling.attrs["block_size"] or 0
    codes = random_bytes(sampling, (experts, outputs, ceil_div(inputs * width, 8)))
    scales = sampling.rng.uniform(0.5, 1.5, (experts, outputs, *([ceil_div(inputs, block)] if block > 0 else [])))
    return [codes, bits.round_to(scales * size / 2 ** (width - 2), sampling.dtype), bias]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "the input's, and optionally experts x the width of their hidden layer")
    shape = sampling.shapes[0]
    width = math.prod(shape[-1:])
    if len(sizes := sampling.shape(1, (max(_EXPERTS_IN_EXAMPLES, sampling.attrs["k"]), width))) != 2:
        raise InputError(f"The second shape is experts x the width of their hidden layer, not {sizes}.", "shape")
    (experts, inner), is_gated = sizes, sampling.attrs["activation_type"] == "swiglu"
    return [
        sampling.make(shape),
        sampling.ordinary((math.prod(shape[:-1]), experts)),
        *_sample_layer(sampling, "fc1", experts, inner * (1 + is_gated), width),
        *_sample_layer(sampling, "fc2", experts, width, inner),
    ]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """Only the tokens can be cut, and only if they lie along one axis."""
    by_token = ("input", "router_probs", "router_weights") if len(node.tensors[0].shape) == 2 else ()
    return [["t", None] if name in by_token else [None] * len(x.shape) for name, x in named(node).items()]


def _cost(node: Node, outputs: Sequence[Tensor]) -> Cost:
    """Count the weights of only k experts, since all tokens may choose the same ones."""
    mixture, k = Mixture.of(node), node.attrs["k"]
    weights = sum(each.nbytes for each in node.tensors[2:]) * k // mixture.up.experts
    products = sum(each.inputs * each.outputs for each in (mixture.up, mixture.down))
    return Cost(2 * outputs[0].nbytes + node.tensors[1].nbytes + weights, 2 * mixture.tokens * k * products)


_SETTINGS = (
    setting("k", "INT", 1, "How many experts each token goes through."),
    setting("normalize_routing_weights", "INT", 0, "Whether the chosen experts' shares are made to add up to 1."),
    setting("activation_type", "STRING", "relu", "The function between an expert's two layers."),
    setting("swiglu_fusion", "INT", 0, "1 if fc1's gates and values alternate, and 2 if all the gates come first."),
    setting("activation_alpha", "FLOAT", 1, "SwiGLU is gate * sigmoid(alpha * gate) * (value + beta)."),
    setting("activation_beta", "FLOAT", 0, "What SwiGLU adds to its value."),
    setting("swiglu_limit", "FLOAT", None, "The most that a gate, or a value's magnitude, counts as."),
    setting("swiglu_limit_after_activation", "INT", 0, "Whether the limit holds for the activated gate instead."),
    setting("use_sparse_mixer", "INT", 0, "Whether the router is Phi-3.5's."),
)
_declare = partial(
    Op,
    kernels=COMPOSITE,
    lower=Mixture.of,
    reference=reference.expect,
    sample=_sample,
    bound="chained sum",
    nan_rule="A NaN or +inf among a token's logits makes its row NaN. Experts that it does not choose have no effect.",
    example_shape="5x16",
    example_attrs=lambda example: {"k": 2, "swiglu_fusion": int(example.given.get("activation_type") == "swiglu")},
    choices={"activation_type": lambda version: ACTIVATIONS},
    axis_labels=_axis_labels,
    cost=_cost,
)

OPS = [
    _declare(
        **signature(
            "MoE",
            "input router_probs fc1_experts_weights fc1_experts_bias? fc2_experts_weights fc2_experts_bias? "
            "fc3_experts_weights? fc3_experts_bias?",
            "output",
            *_SETTINGS,
        ),
        test_cases=["shape=3x8;4x6 activation_type=swiglu"],
    ),
    _declare(
        **signature(
            "QMoE",
            "input router_probs fc1_experts_weights:uint8 fc1_scales:S fc1_experts_bias? fc2_experts_weights:uint8 "
            "fc2_scales:S fc2_experts_bias? fc3_experts_weights?:uint8 fc3_scales?:S fc3_experts_bias? "
            "fc1_zero_points?:uint8 fc2_zero_points?:uint8 fc3_zero_points?:uint8 router_weights? "
            "fc1_global_scale?:G fc2_global_scale?:G",
            "output",
            *_SETTINGS,
            setting("expert_weight_bits", "INT", 4, "The width of each code: 2, 4 or 8."),
            *(setting(f"fc{n}_expert_weight_bits", "INT", None, f"The same, for fc{n} alone.") for n in (1, 2, 3)),
            setting("block_size", "INT", None, "How many weights share a scale. Without it, each output has one."),
            setting("quant_type", "STRING", "int", "What the codes stand for."),
            setting("weights_prepacked", "INT", -1, "A layout of the CUDA provider's, which has no effect here."),
            setting("accuracy_level", "INT", 0, "How far another runtime may narrow the input. Our kernels never do."),
            types={"uint8": (UINT8,), "S": FLOATS, "G": FLOATS},
        ),
        test_cases=["shape=3x16;4x16 block_size=16 activation_type=silu"],
    ),
]
