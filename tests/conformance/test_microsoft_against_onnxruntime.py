"""The com.microsoft ops, on drawn shapes and options, against ONNX Runtime's CPU provider, which defines them."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, on_onnxruntime
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case

# Most draws compile shaders of their own.
drawn = settings(max_examples=10)
pytestmark = pytest.mark.slow


class Draws:
    def __init__(self, data):
        self.draw, self.rng = data.draw, np.random.default_rng(0)

    def pick(self, *choices):
        return self.draw(st.sampled_from(choices))

    def floats(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def bytes(self, *shape):
        return self.rng.integers(256, size=shape, dtype=np.uint8)

    def maybe(self, value):
        return value if self.draw(FLAG) else None


def mat_mul_n_bits(d):
    bits, block, k, n = d.pick(4, 2, 8), d.pick(32, 16, 128), d.pick(64, 1, 37, 256), d.pick(5, 1, 8)
    blocks = -(-k // block)
    zeros = d.pick(None, d.bytes(n, -(-blocks * bits // 8)), *([d.floats(n, blocks) + 8] if bits == 4 else []))
    inputs = [d.floats(*d.pick((1,), (2, 3)), k), d.bytes(n, blocks, block * bits // 8), d.floats(n, blocks) / 2**bits]
    return [*inputs, zeros, None, d.maybe(d.floats(n))], {"K": k, "N": n, "bits": bits, "block_size": block}


def gather_block_quantized(d):
    bits, size = d.pick(4, 2, 8), d.pick(8, 24)
    blocks, indices = -(-size * 8 // bits // 16), d.rng.integers(-5, 5, d.pick((3,), (2, 2))).astype(d.pick("i8", "i4"))
    inputs = [d.bytes(5, size), indices, d.floats(5, blocks), d.maybe(d.bytes(5, -(-blocks * bits // 8)))]
    return inputs, {"bits": bits, "block_size": 16}


def group_query_attention(d):
    batch, tokens, capacity, total = d.pick((1, 3, 4, 7), (2, 1, 5, 6), (2, 4, 0, 4), (2, 1, 9, 5), (1, 3, 8, 3))
    (heads, shared), size, turns = d.pick((4, 2), (1, 1), (3, 1)), 32, d.draw(FLAG)
    qkv = [d.floats(batch, tokens, each * size) for each in (heads, shared, shared)]
    qkv = d.pick(qkv, [np.concatenate(qkv, 2), None, None])
    past = [d.floats(batch, shared, capacity, size) if capacity else None for _ in "kv"]
    pairs = d.pick(16, 8)
    caches = [d.floats(12, pairs) if turns else None for _ in "cs"]
    positions = d.maybe(d.rng.integers(8, size=(batch, tokens))) if turns else None
    extras = [positions, d.maybe(d.floats(d.pick(batch, 1), d.pick(heads, 1), tokens, total)), d.maybe(d.floats(heads))]
    attrs = {"num_heads": heads, "kv_num_heads": shared, "do_rotary": turns, "rotary_interleaved": d.draw(FLAG)}
    # Under a window, the provider's rows for a prompt's padding follow no rule.
    window = -1 if (batch, tokens) == (2, total) else d.pick(-1, 3)
    attrs |= {"local_window_size": window, "softcap": d.pick(0, 2), "scale": d.pick(0, 0.3), "outputs": 3}
    return [*qkv, *past, np.int32([total - 1, total - 2][:batch]), np.int32(total), *caches, *extras], attrs


def masks(d, batch, tokens, keys):
    by_key = (np.arange(keys) < keys - np.arange(batch)[:, None]).astype(np.int32)
    by_query = np.maximum(d.rng.integers(2, size=(batch, tokens, keys)), np.arange(keys) == 0).astype(np.int32)
    bias = d.maybe(d.floats(d.pick(batch, 1), 2, tokens, keys))
    return d.pick(None, by_key, by_key.sum(1, dtype=np.int32), by_query), bias


def multi_head_attention(d):
    before, is_by_head = d.pick((0, False), (2, False), (0, True))
    k, v = (d.floats(2, 2, 3, 4) if is_by_head else d.floats(2, 3, 8) for _ in "kv")
    past = [d.floats(2, 2, before, 4) if before else None for _ in "kv"]
    inputs = [d.floats(2, 3, 8), k, v, d.maybe(d.floats(24)), *masks(d, 2, 3, before + 3), *past]
    attrs = {"num_heads": 2, "scale": d.pick(0, 0.7), "outputs": 3 if before else 1}
    return inputs, attrs | {"unidirectional": 0 if is_by_head else d.draw(FLAG)}


def attention(d):
    before, widths = d.pick((0, [8, 8, 8]), (2, [8, 8, 8]), (0, [8, 8, 6]))
    mask, bias = masks(d, 2, 3, before + 3)
    past = d.floats(2, 2, 2, before, 4) if before else None
    mask = d.pick(mask, np.int32([before + 3, before + 2, 0, 0]))
    inputs = [d.floats(2, 3, 5), d.floats(5, sum(widths)), d.floats(sum(widths)), mask, past, None if before else bias]
    attrs = {"num_heads": 2, "qkv_hidden_sizes": widths, "unidirectional": d.draw(FLAG), "outputs": 1 + bool(before)}
    return inputs, attrs


def rotary_embedding(d):
    turning, positions = d.pick(0, 4), d.pick(np.array([2]), d.rng.integers(9, size=(2, 3)))
    attrs = {"interleaved": d.draw(FLAG), "rotary_embedding_dim": turning, "num_heads": 2 if turning else 0}
    return [d.floats(*d.pick((2, 3, 16), (2, 2, 3, 8))), positions, *d.floats(2, 9, turning // 2 or 4)], attrs


def skip_norm(optional):
    def arguments(d):
        width = d.pick(8, 5)
        rows = [d.floats(2, 3, width), d.floats(*d.pick((2, 3), (1, 3), (3,)), width), d.floats(width)]
        return [*rows, *(d.maybe(d.floats(width)) for _ in range(optional))], {"epsilon": d.pick(1e-12, 0.1)}

    return arguments


def embed_layer_normalization(d):
    ids, has_segments = d.rng.integers(2, size=(4, 2, 3), dtype=np.int32), d.draw(FLAG)
    segments, table = (ids[1], d.floats(2, 8)) if has_segments else (None, None)
    tables = [d.floats(7, 8), d.floats(4, 8), table, *d.floats(2, 8)]
    return [ids[0], segments, *tables, d.maybe(ids[2]), d.maybe(ids[3])], {"outputs": d.pick(3, 2)}


def fused_mat_mul(d):
    attrs = {name: d.draw(FLAG) for name in ("transA", "transB", "transBatchA", "transBatchB")}
    return list(d.floats(2, 3, 3, 3)), attrs | {"alpha": d.pick(1, -0.5)}


def fused_conv(d):
    activation = d.pick("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip")
    count = {"LeakyRelu": 1, "HardSigmoid": 2, "Clip": 2}.get(activation, 0)
    inputs = [d.floats(1, 2, 4, 4), d.floats(3, 2, 3, 3), d.maybe(d.floats(3)), d.maybe(d.floats(1, 3, 4, 4))]
    return inputs, {"activation": activation, "activation_params": [0.2, 0.7][:count] or None, "pads": [1] * 4}


ARGUMENTS = {
    "MatMulNBits": mat_mul_n_bits,
    "GatherBlockQuantized": gather_block_quantized,
    "GroupQueryAttention": group_query_attention,
    "MultiHeadAttention": multi_head_attention,
    "Attention": attention,
    "RotaryEmbedding": rotary_embedding,
    "SimplifiedLayerNormalization": lambda d: ([d.floats(2, 3, 8), d.floats(8)], {"epsilon": d.pick(1e-5, 0.1)}),
    "SkipLayerNormalization": skip_norm(2),
    "SkipSimplifiedLayerNormalization": skip_norm(1),
    "EmbedLayerNormalization": embed_layer_normalization,
    "Gelu": lambda d: ([d.floats(d.pick(1, 40))], {}),
    "QuickGelu": lambda d: ([d.floats(40)], {"alpha": d.pick(None, 1, -2)}),
    "FastGelu": lambda d: ([d.floats(3, 7), d.maybe(d.floats(7))], {}),
    "BiasGelu": lambda d: ([d.floats(d.pick(1, 3), 7), d.floats(7)], {}),
    "FusedMatMul": fused_mat_mul,
    "FusedConv": fused_conv,
}


@pytest.mark.parametrize("op", ARGUMENTS)
@drawn
@given(data=st.data())
def test_our_kernels_agree_with_the_cpu_provider(op, data, adapter):
    inputs, attrs = ARGUMENTS[op](Draws(data))
    assert_matches_oracle(f"com.microsoft.{op}", data.draw, adapter, *inputs, **attrs)


@pytest.mark.parametrize("op", ARGUMENTS)
@settings(max_examples=100)
@given(data=st.data())
def test_our_references_agree_with_the_cpu_provider(op, data):
    case = make_case(f"com.microsoft.{op}", *ARGUMENTS[op](Draws(data)))
    for ours, theirs in zip(case.cpu_answer, on_onnxruntime(case), strict=True):
        assert wl.diff(ours.value, theirs, rtol=1e-4, atol=1e-4), (case.node.attrs, case.shapes)
