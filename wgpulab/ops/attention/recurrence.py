"""LinearAttention's arguments, checked, and its passes."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.dtypes import FLOAT32
from ...core.errors import InputError, UnsupportedError
from ...core.shapes import Shape, ceil_div
from ...program import Binding, Dispatch, Records, Struct, Tensor, View, read, u32, write
from ...program.tensor import Buffer
from ..common import precision
from ..common.steps import Steps
from ..common.teams import Teams
from ..spec.microsoft import refuse
from ..spec.node import Node
from ..spec.variants import per_thread
from .heads import Heads, require_shape

RULES = ("gated_delta", "linear", "gated", "delta")
_LOOP_BUDGET = 32768  # half of where Mesa 22 silently ends an invocation's loops
_SHARE = 4  # elements of a column for one thread


@dataclass(frozen=True)
class Sizes:
    q: Heads
    key_heads: int
    heads: int  # of the values and the state

    @classmethod
    def of(cls, attrs: Mapping[str, int], query: Shape, key: Shape = ()) -> "Sizes":
        """ONNX Runtime's op, which has no v_num_heads, counts the state's heads and leaves the keys' to their shape."""
        if len(query) != 3:
            raise InputError(f"query must have rank 3, batch x tokens x (heads * size), not shape {query}.", "shape")
        q, key_heads = Heads.of("query", query, "q_num_heads", attrs["q_num_heads"]), attrs["kv_num_heads"]
        is_onnx, value_heads = "state_window" not in attrs, attrs.get("v_num_heads", 0)
        if key_heads < 1 or (q.heads % key_heads and (is_onnx or key_heads % q.heads)):
            raise InputError(
                f"kv_num_heads is {key_heads}, which does not divide q_num_heads, {q.heads}.", "kv_num_heads"
            )
        if value_heads and (value_heads < 0 or value_heads % key_heads or q.heads != key_heads):
            raise InputError(
                f"v_num_heads is {value_heads}; it must be 0, or a multiple of kv_num_heads with q_num_heads the same.",
                "v_num_heads",
            )
        held = math.prod(key[2:3]) // max(q.size, 1)
        has_fewer = not is_onnx and len(key) == 3 and held and not key_heads % held
        return cls(q, held if has_fewer else key_heads, value_heads or key_heads)

    @property
    def group(self) -> int:
        """The query heads that read one state."""
        return max(self.q.heads // self.heads, 1)

    @property
    def heads_per_query(self) -> int:
        return max(self.heads // self.q.heads, 1)

    def tokens(self, width: int) -> Shape:
        return (self.q.batch, self.q.length, width)


def decay_and_beta(node: Node) -> list[Tensor | None]:
    """ONNX Runtime's op ignores one that its rule has no use for. For ONNX's, that is an error."""
    is_onnx, rule = "state_window" not in node.attrs, node.attrs["update_rule"]
    return [node.optional_tensor(at) if is_onnx or word in rule else None for at, word in ((4, "gated"), (5, "delta"))]


@dataclass(frozen=True)
class Recurrence:
    node: Node
    sizes: Sizes
    state_shape: Shape

    @classmethod
    def of(cls, node: Node) -> "Recurrence":
        refuse(node, "state_window")
        query, key, value = node.tensors[:3]
        rule, past, (decay, beta) = node.choice("update_rule", RULES), node.optional_tensor(3), decay_and_beta(node)
        sizes = Sizes.of(node.attrs, query.shape, key.shape)
        require_shape("key", key.shape, sizes.tokens(sizes.key_heads * sizes.q.size))
        value_size = math.prod(value.shape[2:3]) // sizes.heads
        require_shape("value", value.shape, sizes.tokens(sizes.heads * value_size))
        if not sizes.q.size or not value_size:
            raise InputError("The heads of key and value must have a size of 1 or more.", "shape")
        for name, tensor, word, widths in (
            ("decay", decay, "gated", (sizes.heads, sizes.heads * sizes.q.size)),
            ("beta", beta, "delta", (sizes.heads, 1)),
        ):
            if (tensor is None) == (word in rule):
                raise InputError(
                    f"update_rule {rule!r} {'takes no' if tensor else 'needs the'} input {name}.", "inputs"
                )
            if tensor:
                require_shape(name, tensor.shape, *map(sizes.tokens, widths))
        state_shape = (sizes.q.batch, sizes.heads, sizes.q.size, value_size)
        if past:
            require_shape("past_state", past.shape, state_shape)
        return cls(node, sizes, state_shape)

    def __call__(self, steps: Steps) -> Sequence[Tensor]:
        node, sizes, past = self.node, self.sizes, self.node.optional_tensor(3)
        batch, heads, key_size, value_size = self.state_shape
        y = Tensor(node.dtype, sizes.tokens(heads * sizes.group * value_size))
        present = Tensor(past.dtype if past else node.dtype, self.state_shape)
        every_state = (batch, sizes.q.length, *self.state_shape[1:])
        traced = [Tensor(present.dtype, every_state)] if node.output_count > 2 else []
        wide = Records(Struct.of("StoredWide", mantissa="f32", exponent="i32"), present.size)
        state: Buffer = Tensor(FLOAT32, (present.size,)) if steps.naive else wide

        columns = batch * heads * value_size
        alone = steps.naive or (steps.capabilities.software and key_size <= 256)
        teams = Teams(columns, 1) if alone else Teams.sharing(columns, key_size, _SHARE)
        iterations = (ceil_div(key_size, teams.lanes) + 40 * (teams.lanes > 1) + 2) * (2 + sizes.group)
        if iterations > _LOOP_BUDGET:
            raise UnsupportedError(
                f"{sizes.group:,} query heads of size {key_size:,} are too many for one state.", "shape"
            )
        uniforms = {
            "columns": u32(columns),
            "length": u32(sizes.q.length),
            "heads": u32(heads),
            "key_heads": u32(sizes.key_heads),
            "heads_per_key": u32(heads // sizes.key_heads),
            "heads_per_query": u32(sizes.heads_per_query),
            "group": u32(sizes.group),
            "key_size": u32(key_size),
            "value_size": u32(value_size),
            "scale": precision.real(precision.attribute(node, "scale") or key_size**-0.5, FLOAT32),
        }
        by_column = View((batch * heads, value_size, key_size), (key_size * value_size, 1, value_size))

        def move_state(direction: str, matrices: Binding | None) -> Dispatch:
            bindings = {"state": write(state)} | ({"matrices": matrices} if matrices else {})
            options: dict[str, Hashable] = {
                "direction": direction,
                "has_matrices": bool(matrices),
                "naive": steps.naive,
            }
            return per_thread("attention/state.wgsl", state.size, bindings, uniforms, FLOAT32, (), **options)

        bindings = self._token_inputs() | {"state": write(state), "y": write(y)}
        bindings |= {"states": write(traced[0])} if traced else {}
        features = {"decays": "decay" in bindings, "corrects": "beta" in bindings, "traces": bool(traced)}
        options = teams.options | features | {"naive": steps.naive}
        whole = Dispatch("attention/recurrence.wgsl", teams.workgroups, bindings, uniforms, FLOAT32, options)
        steps.add(move_state("in", read(past, view=by_column) if past else None))
        for first in range(0, sizes.q.length, run := _LOOP_BUDGET // iterations):
            span = {"first": u32(first), "end": u32(min(first + run, sizes.q.length))}
            steps.add(replace(whole, uniforms=uniforms | span))
        steps.add(move_state("out", write(present, view=by_column)))
        return [y, present, *traced]

    def _token_inputs(self) -> dict[str, Binding]:
        bindings = {name: read(each) for name, each in zip(("query", "key", "value"), self.node.tensors, strict=False)}
        batch, heads, key_size, _ = self.state_shape
        tokens = batch * self.sizes.q.length
        decay, beta = decay_and_beta(self.node)
        if decay:
            width = decay.shape[2]
            bindings["decay"] = read(
                decay, view=View((tokens, heads, key_size), (width, width // heads, int(width > heads)))
            )
        if beta:
            bindings["beta"] = read(beta, view=View((tokens, heads), (beta.shape[2], int(beta.shape[2] > 1))))
        return bindings
