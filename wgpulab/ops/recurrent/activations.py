"""The activations that a recurrent op may name, and their parameters."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.dtypes import Array
from ...core.errors import InputError, unknown
from ..functions.precise import exp_minus_one, sigmoid
from ..spec.node import Node


@dataclass(frozen=True)
class Activation:
    function: str  # in shaders/recurrent/activations.wgsl
    formula: Callable[[Array, float, float], Array]
    alpha: float | None = None  # None for a parameter that it does not take
    beta: float | None = None

    def __call__(self, x: Array) -> Array:
        return self.formula(x, self.alpha or 0, self.beta or 0)


ACTIVATIONS = {
    "Sigmoid": Activation("sigmoid", lambda x, a, b: sigmoid(x)),
    "Tanh": Activation("plain_tanh", lambda x, a, b: np.tanh(x)),
    "Relu": Activation("relu", lambda x, a, b: np.maximum(x, 0)),
    "Affine": Activation("affine", lambda x, a, b: a * x + b, 1, 0),
    "LeakyRelu": Activation("leaky_relu", lambda x, a, b: np.where(x < 0, a * x, x), 0.01),
    "ThresholdedRelu": Activation("thresholded_relu", lambda x, a, b: np.where(x < a, 0, x), 1),
    "ScaledTanh": Activation("scaled_tanh", lambda x, a, b: a * np.tanh(b * x), 1, 1),
    "HardSigmoid": Activation("hard_sigmoid", lambda x, a, b: np.clip(a * x + b, 0, 1), 0.2, 0.5),
    "Elu": Activation("elu", lambda x, a, b: np.where(x < 0, a * exp_minus_one(x), x), 1),
    "Softsign": Activation("softsign", lambda x, a, b: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x)))),
    "Softplus": Activation("softplus", lambda x, a, b: np.logaddexp(x, 0)),
}
_BY_LOWER_CASE = {name.lower(): each for name, each in ACTIVATIONS.items()}
_DEFAULTS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}


def _parameters(node: Node, name: str) -> Iterator[float]:
    values = node.attrs[name] or ()
    if not all(map(math.isfinite, values)):
        raise InputError(f"{name} is {list(values)}; each entry must be finite.", name)
    return iter(values)


def _take(given: Iterator[float], default: float | None) -> float | None:
    return None if default is None else float(np.float32(next(given, default)))


def activations_of(node: Node, directions: int) -> list[list[Activation]]:
    """Each direction's f, g and h, as many as the op has. Those with parameters use up the lists in order."""
    each, names = len(_DEFAULTS[node.op]), node.attrs["activations"] or _DEFAULTS[node.op] * directions
    # RNN's default has two names, whatever the direction.
    if len(names) != each * directions and (node.op, len(names)) != ("RNN", 2):
        raise InputError(
            f"activations has {len(names)} names, but this {node.op} needs {each * directions}.", "activations"
        )
    alphas, betas, chosen = _parameters(node, "activation_alpha"), _parameters(node, "activation_beta"), []
    for name in names:
        if (known := _BY_LOWER_CASE.get(name.lower())) is None:
            raise unknown("activation", name, ACTIVATIONS, "activations")
        chosen.append(replace(known, alpha=_take(alphas, known.alpha), beta=_take(betas, known.beta)))
    return [chosen[direction * each :][:each] for direction in range(directions)]
