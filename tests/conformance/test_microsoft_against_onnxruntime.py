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
    window = -1 if (batch, tokens) == (2, total) else d.pick(-1, 3, 0)
    attrs |= {"local_window_size": window, "softcap": d.pick(0, 2), "scale": d.pick(0, 0.3), "outputs": 3}
    return [*qkv, *past, np.int32([total - 1, total - 2][:batch]), np.int32(total), *caches, *extras], attrs


def masks(d, batch, tokens, keys):
    by_key = (np.arange(keys) < keys - np.arange(batch)[:, None]).astype(np.int32)
    by_query = np.maximum(d.rng.integers(2, size=(batch, tokens, keys)), np.arange(keys) == 0).astype(np.int32)
    bias = d.maybe(d.floats(d.pick(batch, 1), 2, tokens, keys))
    return d.pick(None, by_key, by_key.sum(1, dtype=np.int32), by_query), bias


def multi_head_attention(d):
    before, is_by_head = d.pick((0, False), (2, False), (0, True))
    keys = d.pick(3, 5, 2)
    k, v = (d.floats(2, 2, keys, 4) if is_by_head else d.floats(2, keys, 8) for _ in "kv")
    past = [d.floats(2, 2, before, 4) if before else None for _ in "kv"]
    inputs = [d.floats(2, 3, 8), k, v, d.maybe(d.floats(24)), *masks(d, 2, 3, before + keys), *past]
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
    activation = d.pick("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "HardSwish", "Clip")
    count = {"LeakyRelu": 1, "HardSigmoid": 2, "Clip": 2}.get(activation, 0)
    inputs = [d.floats(1, 2, 4, 4), d.floats(3, 2, 3, 3), d.maybe(d.floats(3)), d.maybe(d.floats(1, 3, 4, 4))]
    return inputs, {"activation": activation, "activation_params": [0.2, 0.7][:count] or None, "pads": [1] * 4}


def routing(d):
    """Rounded logits have ties."""
    shape, activation = d.pick((3, 32), (2, 2, 64), (9, 32)), d.pick("swiglu", "relu", "gelu", "silu", "identity")
    attrs = {"k": d.pick(2, 1, 4), "normalize_routing_weights": d.draw(FLAG), "activation_type": activation}
    attrs |= {"swiglu_fusion": int(activation == "swiglu"), "swiglu_limit": d.pick(None, 0.7)}
    attrs |= d.pick({}, {"activation_alpha": 1.702, "activation_beta": 1})
    inputs = [d.floats(*shape), d.floats(np.prod(shape[:-1]), 4).round(d.pick(3, 0))]
    return inputs, [(32 * (1 + (activation == "swiglu")), shape[-1]), (shape[-1], 32)], attrs


def mixture(d):
    inputs, layers, attrs = routing(d)
    for shape in layers:
        inputs += [d.floats(4, *shape) / 8, d.maybe(d.floats(4, shape[0]))]
    return inputs, attrs


def quantized_mixture(d):
    (inputs, layers, attrs), zeros = routing(d), []
    # The provider narrows its input for blocks of 8 bits.
    bits, block = d.pick((4, 32), (4, 16), (4, None), (8, None), (2, 16))
    for outputs, terms in layers:
        scales = d.floats(4, outputs, *([terms // block] if block else [])) / 2 ** (bits + 1)
        inputs += [d.bytes(4, outputs, terms * bits // 8), scales, d.maybe(d.floats(4, outputs))]
        zeros.append(d.bytes(*scales.shape[:-1], -(-scales.shape[-1] * bits // 8)))
    inputs += [None] * 3 + d.pick([None] * 2, zeros) + [None, d.maybe(d.floats(*inputs[1].shape) ** 2)]
    return inputs, attrs | {"expert_weight_bits": bits, "block_size": block}


def mat_mul_bnb4(d):
    k, n, block = d.pick(64, 37, 16), d.pick(5, 8), d.pick(16, 64)
    spare, tail = d.pick(0, 3), d.pick((), (1,))
    inputs = [d.floats(d.pick(1, 20), k), d.bytes(-(-k * n // 2) + spare, *tail), d.floats(-(-k * n // block) + spare)]
    return inputs, {"K": k, "N": n, "block_size": block, "quant_type": d.draw(FLAG)}


def linear_attention(d):
    queries, keys, heads = d.pick((2, 2, 2), (4, 2, 2), (2, 2, 4), (2, 4, 4), (4, 1, 2), (1, 2, 4))
    rule = d.pick("gated_delta", "linear", "gated", "delta")
    inputs = [d.floats(2, 3, queries * 4), d.floats(2, 3, keys * 4) / 2, d.floats(2, 3, heads * 5)]
    decay, beta = -abs(d.floats(2, 3, heads * d.pick(1, 4))), abs(d.floats(2, 3, d.pick(heads, 1))) / 2
    inputs += [d.maybe(d.floats(2, heads, 4, 5)), decay if "gated" in rule else d.maybe(decay)]
    inputs += [beta if "delta" in rule else d.maybe(beta)]
    return inputs, {"q_num_heads": queries, "kv_num_heads": heads, "update_rule": rule, "scale": d.pick(0, 0.5)}


def causal_conv(d):
    taps, dilation = d.pick((4, 1), (3, 2), (2, 1))
    inputs = [d.floats(2, 3, d.pick(1, 6)), d.floats(3, 1, taps), d.maybe(d.floats(3))]
    attrs = {"dilation": dilation, "activation": d.pick("silu", "none")}
    return [*inputs, d.maybe(d.floats(2, 3, (taps - 1) * dilation))], attrs


def multimodal_rotary(d):
    turning, sections = d.pick((0, [3, 3, 2]), (12, [4, 1, 1]), (12, [1, 2, 3]), (0, [8, 0, 0]))
    inputs = [d.floats(*d.pick((2, 3, 32), (2, 2, 3, 16))), d.rng.integers(9, size=(3, 2, 3))]
    attrs = {"mrope_section": sections, "mrope_layout": d.draw(FLAG), "interleaved": d.draw(FLAG), "num_heads": 2}
    return [*inputs, *d.floats(2, 9, sum(sections))], attrs | {"rotary_embedding_dim": turning, "scale": d.pick(1, 0.7)}


def gated_norm(d):
    inputs = [d.floats(2, 3, 8), d.floats(d.pick(8, 4)), d.floats(2, 3, 8)]
    return inputs, {"activation": d.pick("silu", "sigmoid"), "epsilon": d.pick(1e-5, 0.1)}


ARGUMENTS = {
    "MoE": mixture,
    "QMoE": quantized_mixture,
    "MatMulBnb4": mat_mul_bnb4,
    "LinearAttention": linear_attention,
    "CausalConvWithState": causal_conv,
    "MRotaryEmbedding": multimodal_rotary,
    "GatedRMSNorm": gated_norm,
    "GatedAdd": lambda d: ([*d.floats(2, 2, 3, 5), d.floats(2, 3, 1)], {}),
    "LinearAttentionGate": lambda d: (
        [d.floats(2, 3, 4), *d.floats(2, 4), d.floats(2, 3, 4)],
        {"outputs": d.pick(2, 1)},
    ),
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
def test_the_provider_agrees_on_the_case_that_a_bare_name_gives(op):
    case = make_case(f"com.microsoft.{op}", [], {})
    for ours, theirs in zip(case.cpu_answer, on_onnxruntime(case), strict=True):
        assert wl.diff(ours.value, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("op", ARGUMENTS)
@settings(max_examples=100)
@given(data=st.data())
def test_our_references_agree_with_the_cpu_provider(op, data):
    case = make_case(f"com.microsoft.{op}", *ARGUMENTS[op](Draws(data)))
    for ours, theirs in zip(case.cpu_answer, on_onnxruntime(case), strict=True):
        assert wl.diff(ours.value, theirs, rtol=1e-4, atol=1e-4), (case.node.attrs, case.shapes)
