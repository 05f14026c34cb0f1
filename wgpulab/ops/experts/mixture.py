"""A mixture's arguments, checked, and its passes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import FLOAT32, INT64
from ...core.errors import InputError, UnsupportedError
from ...program import Tensor, read, u32, write
from ..attention.heads import require_shape
from ..common.composing import named
from ..common.precision import attribute, cast
from ..common.steps import Steps
from ..spec.microsoft import refuse
from ..spec.node import Node
from ..spec.variants import per_thread
from . import layers
from .layers import Layer

ACTIVATIONS = ("relu", "gelu", "silu", "identity", "swiglu")
INTERLEAVED, HALVES = 1, 2  # the values of swiglu_fusion
_MOST_EXPERTS = 2**15  # One thread goes through them all, and Mesa 22 ends its loops at twice as many.
_UNSUPPORTED = (
    "use_sparse_mixer swiglu_limit_after_activation quant_type fc3_experts_weights fc3_scales fc3_experts_bias "
    "fc3_zero_points fc1_global_scale fc2_global_scale"
)


@dataclass(frozen=True)
class Mixture:
    node: Node
    tokens: int
    up: Layer
    down: Layer

    @classmethod
    def of(cls, node: Node) -> "Mixture":
        refuse(node, *_UNSUPPORTED.split())
        (x, logits), given, attrs = node.tensors[:2], named(node), node.attrs
        second = given["fc2_experts_weights"]
        if len(x.shape) not in (2, 3) or len(second.shape) != 3 or not x.shape[-1] * second.size:
            raise InputError(
                f"input must have rank 2 or 3, and fc2_experts_weights rank 3 and some elements; not shapes {x.shape} "
                f"and {second.shape}.",
                "shape",
            )
        tokens, width, experts = math.prod(x.shape[:-1]), x.shape[-1], second.shape[0]
        for name in given.keys() & {"router_probs", "router_weights"}:
            require_shape(name, given[name].shape, (tokens, experts))
        if not 1 <= attrs["k"] <= logits.shape[1]:
            raise InputError(f"k is {attrs['k']}, but must be from 1 to the {experts} experts.", "k")
        if experts > _MOST_EXPERTS:
            raise UnsupportedError(f"wgpulab takes at most {_MOST_EXPERTS:,} experts, not {experts:,}.", "shape")
        node.flag("normalize_routing_weights")
        is_gated = node.choice("activation_type", ACTIVATIONS) == "swiglu"
        if is_gated and attrs["swiglu_fusion"] not in (INTERLEAVED, HALVES):
            raise UnsupportedError("swiglu needs swiglu_fusion=1 or 2, with its gates in fc1.", "swiglu_fusion")
        if node.op == "QMoE" and attrs["swiglu_fusion"] and not is_gated:  # ONNX Runtime's result follows no rule.
            raise InputError(
                f"swiglu_fusion must be 0 where the activation is {attrs['activation_type']}.", "swiglu_fusion"
            )
        per_element = 1 if node.op == "MoE" else 8 // layers.code_bits(attrs, "fc2")
        inner = second.size * per_element // (experts * width)
        up = layers.checked(node, "fc1", experts, inner * (1 + is_gated), width)
        return cls(node, tokens, up, layers.checked(node, "fc2", experts, width, inner))

    @property
    def normalises(self) -> bool:
        """Whether the chosen experts' shares add up to 1. QMoE's softmax is only ever over those."""
        has_softmax = "router_weights" not in named(self.node)
        return bool(self.node.attrs["normalize_routing_weights"]) or (self.node.op == "QMoE" and has_softmax)

    @property
    def limit(self) -> float:
        return math.inf if self.node.attrs["swiglu_limit"] is None else attribute(self.node, "swiglu_limit")

    def __call__(self, steps: Steps) -> Sequence[Tensor]:
        x, k, width = self.node.tensors[0], self.node.attrs["k"], self.up.inputs
        if not self.tokens:
            return [Tensor(x.dtype, x.shape)]
        chosen, shares = self._route(steps)
        hidden = self.up.apply(steps, cast(steps, x, FLOAT32).reshaped((self.tokens, width)), chosen)
        hidden = self._activate(steps, hidden).reshaped((chosen.size, self.down.inputs))
        results = self.down.apply(steps, hidden, chosen.reshaped((chosen.size, 1)))
        y = steps.run("MatMul", shares.reshaped((self.tokens, 1, k)), results.reshaped((self.tokens, k, width)))
        return [cast(steps, y, x.dtype).reshaped(x.shape)]

    def _route(self, steps: Steps) -> tuple[Tensor, Tensor]:
        """Give each token's experts, and their shares of its result."""
        logits, experts = cast(steps, self.node.tensors[1], FLOAT32), self.up.experts
        k = self.node.attrs["k"]
        chosen, best = Tensor(INT64, (self.tokens, k)), Tensor(FLOAT32, (self.tokens, k))
        bindings = {"logits": read(logits), "chosen": write(chosen), "best": write(best)}
        uniforms = {"experts": u32(experts), "k": u32(k), "flip": u32(0)}
        steps.add(per_thread("experts/route.wgsl", logits.size, bindings, uniforms, FLOAT32))
        if weights := named(self.node).get("router_weights"):
            shares = steps.run("GatherElements", cast(steps, weights, FLOAT32), chosen, axis=1)
            if self.normalises:
                total = steps.run("ReduceSum", shares, axes=[1])
                shares = steps.run("Div", shares, steps.run("Where", steps.run("Equal", total, 0.0), math.inf, total))
            return chosen, steps.run("Relu", shares)
        if self.normalises:
            return chosen, steps.run("Softmax", best)
        return chosen, steps.run("GatherElements", steps.run("Softmax", logits), chosen, axis=1)

    def _activate(self, steps: Steps, hidden: Tensor) -> Tensor:
        attrs = self.node.attrs
        match attrs["activation_type"]:
            case "relu":
                return steps.run("Relu", hidden)
            case "gelu":
                return steps.run("Gelu", hidden, approximate="tanh")
            case "silu":
                return steps.run("Swish", hidden)
            case "identity":
                return hidden
        pairs = hidden.reshaped((hidden.size // 2, 2)) if attrs["swiglu_fusion"] == INTERLEAVED else hidden
        gates, values = steps.run_all("Split", pairs, axis=-1, split=[pairs.shape[-1] // 2] * 2, outputs=2)
        if self.limit != math.inf:
            gates = steps.run("Min", gates, self.limit)
            values = steps.run("Clip", values, np.float32(-self.limit), np.float32(self.limit))
        if beta := attribute(self.node, "activation_beta"):
            values = steps.run("Add", values, beta)
        return steps.run("Mul", steps.run("Swish", gates, alpha=attrs["activation_alpha"]), values)
