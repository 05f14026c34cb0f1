"""ONNX Runtime's own ops: answers worked out by hand, the faults that people report, and bad input."""

import numpy as np
import pytest
from checking import assert_all_are, results_of_every_variant, typed

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops import find_op

f32 = np.float32


def test_a_bare_name_means_onnxs_op_where_both_domains_have_one():
    assert [find_op(name).key for name in ("Gelu", "MatMulNBits", "com.microsoft.SimplifiedLayerNormalization")] == [
        "Gelu",
        "com.microsoft.MatMulNBits",
        "SimplifiedLayerNormalization",
    ]


def test_codes_and_zero_points_are_read_from_the_low_bits_up_and_a_ragged_block_ends_at_k(adapter):
    a, b = np.ones((1, 17), f32), np.full((1, 2, 8), 0x21, np.uint8)
    a[0, 1] = 10
    inputs, attrs = (a, b, f32([[0.5, 4]]), np.uint8([[0x31]]), None, f32([100])), {"K": 17, "N": 1, "block_size": 16}
    assert_all_are(results_of_every_variant("MatMulNBits", adapter, *inputs, **attrs), f32([[17 * 0.5 - 8 + 100]]))
    case = make_case("MatMulNBits", inputs, attrs)
    assert case.declaration.unpacked(case.node)[1].tolist() == [[0, 0.5] * 8 + [-8]]
    assert [len(each) for each in case.declaration.feeds(case.node, (0, 0)).values()] == [17, 17, 2, 1, 1]


@pytest.mark.parametrize(
    ("dtype", "value", "scales", "want"),
    [
        ("float16", 1000, [16, -16, 2**-10], 218.75),
        ("float32", 2.0**100, [2.0**25, -(2.0**25), 0], 0),
        ("float32", 2.0**-140, [2.0**100, 0, 0], 224 * 2.0**-40),
    ],
    ids=["float16 partial sums", "float32 partial sums", "subnormal inputs"],
)
def test_a_low_bit_product_neither_overflows_nor_flushes_on_the_way(dtype, value, scales, want, adapter):
    inputs = typed([[value] * 96], dtype), np.full((1, 3, 16), 0xFF, np.uint8), typed([scales], dtype)
    report = wl.check("MatMulNBits", *inputs, K=96, N=1, block_size=32, adapter=adapter)
    assert report.ok and report.gpu.item() == want


def test_a_team_of_threads_shares_a_long_row(adapter):
    assert wl.check("MatMulNBits", shape=(3, 1024), N=70, variant="packed:lanes=16", adapter=adapter).ok


def test_an_index_outside_a_quantised_table_gives_zeros(adapter):
    inputs = np.full((2, 8), 0x9A, np.uint8), np.array([-1, 2, -3]), f32([[1], [3]])
    results = results_of_every_variant("GatherBlockQuantized", adapter, *inputs, block_size=16)
    assert_all_are(results, f32([[6, 3] * 8, [0] * 16, [0] * 16]))


def test_a_decoding_step_puts_each_sequences_token_after_its_own_past(adapter):
    past, new = np.arange(1, 7, dtype=f32).reshape(2, 1, 3, 1), f32([[[10]], [[20]]])
    inputs = 0 * new, new, new, past, past, np.int32([3, 1]), np.int32(4)
    y, _, values = wl.run("GroupQueryAttention", *inputs, num_heads=1, kv_num_heads=1, outputs=3, adapter=adapter)
    assert values[:, 0, :, 0].tolist() == [[1, 2, 3, 10], [4, 20, 0, 0]] and y.ravel().tolist() == [4, 12]


def test_queries_and_keys_are_normalised_by_head(adapter):
    rng, attrs = np.random.default_rng(0), {"num_heads": 2, "kv_num_heads": 2, "qk_norm_epsilon": 0}
    q, k, v = rng.standard_normal((3, 1, 3, 2, 4), f32)
    weights, rest = rng.standard_normal((2, 4), f32), [None, None, np.int32([2]), np.int32(3)]
    by_hand = [x / np.sqrt((x * x).mean(-1, keepdims=True)) * w for x, w in zip((q, k), weights, strict=True)]
    want = wl.run("GroupQueryAttention", *(x.reshape(1, 3, 8) for x in (*by_hand, v)), *rest, **attrs, adapter=adapter)
    inputs = [*(x.reshape(1, 3, 8) for x in (q, k, v)), *rest, *[None] * 7, *weights]
    report = wl.check("GroupQueryAttention", *inputs, **attrs, adapter=adapter)
    assert report.ok and wl.diff(report.gpu, want, atol=1e-5)


def test_packed_queries_keys_and_values_are_the_three_apart(adapter):
    packed = np.random.default_rng(0).standard_normal((1, 3, 2, 3, 4), f32)
    q, k, v = (packed[:, :, :, at].reshape(1, 3, 8) for at in range(3))
    want = wl.run("MultiHeadAttention", q, k, v, num_heads=2, adapter=adapter)
    for inputs in ([packed], [q, packed[:, :, :, 1:]]):
        report = wl.check("MultiHeadAttention", *inputs, num_heads=2, adapter=adapter)
        assert report.ok and wl.diff(report.gpu, want, atol=1e-6)


def test_the_skip_bias_goes_before_the_normalisation_and_the_sum_is_not_held_in_float16(adapter):
    x, gamma, bias = np.float16([[[40000, 0]]]), np.float16([1, 1]), np.float16([-20000, 60000])
    y, total = wl.run("SkipSimplifiedLayerNormalization", x, x, gamma, bias, outputs=4, rare_outputs=0, adapter=adapter)
    assert y.tolist() == [[[1, 1]]] and total.tolist() == [[[60000, 60000]]]


def test_the_second_half_gates_the_first(adapter):
    results = results_of_every_variant("BiasSplitGelu", adapter, f32([[[2, 3, 19, -1]]]), f32([1, 1, 1, 1]))
    assert_all_are(results, f32([[[60, 0]]]))
    assert_all_are(
        results_of_every_variant("BiasAdd", adapter, f32([[[1, 2]]]), f32([10, 20]), f32([[[3, 4]]])), f32([[[14, 26]]])
    )


def skip_norm_with(epsilon):
    def engine(x, skip, gamma, bias):
        total = x + skip + bias
        return total / np.sqrt((total * total).mean(-1, keepdims=True) + f32(epsilon)) * gamma

    return engine


def test_an_honest_skip_normalisation_passes_and_another_epsilon_does_not():
    line = "SkipSimplifiedLayerNormalization shape=1x16x768 epsilon=1e-6"
    assert wl.check(line, engine=skip_norm_with(1e-6)).ok and not wl.check(line, engine=skip_norm_with(1e-4)).ok


@pytest.mark.parametrize(("level", "ok"), [(0, False), (2, True)])
def test_only_accuracy_level_lets_a_kernel_narrow_its_input(level, ok):
    case = make_case(f"MatMulNBits shape=8x1024 N=32 accuracy_level={level}", [], {})
    weights = case.declaration.unpacked(case.node)[1]

    def narrowing(a, *others):
        return a.astype(np.float16).astype(f32) @ weights.T + others[-1]

    assert wl.check(case, engine=narrowing).ok == ok


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("MatMulNBits bits=3", "bits must be 2, 4 or 8"),
        ("MatMulNBits block_size=24", "power of two"),
        ("MatMulNBits K=60", "K is 60, so A's last axis"),
        ("MatMulNBits weight_prepacked=1", "does not support weight_prepacked"),
        ("GroupQueryAttention num_heads=2 kv_num_heads=4", "multiple of kv_num_heads"),
        ("GroupQueryAttention total_sequence_length=2", "total_sequence_length is 2, with 4 new tokens"),
        ("MultiHeadAttention num_heads=3", "does not divide"),
        ("BiasSplitGelu shape=1x2x3", "even last size"),
        ("FusedConv activation=Clip", "needs activation_params"),
    ],
)
def test_bad_arguments_are_named(line, cause):
    with pytest.raises(wl.Error, match=cause):
        wl.check(line)


@pytest.mark.parametrize("length", [-1, 7, 2**31 - 1])
def test_a_length_that_does_not_fit_the_cache_is_an_error_on_both_sides(length, adapter):
    case = make_case("GroupQueryAttention", [], {})
    case = case.on([*case.inputs[:-1], np.int32([length])])
    for side in (lambda: case.cpu_answer, lambda: case.launch(adapter).run()):
        with pytest.raises(wl.Error, match=rf"seqlens_k\[0\] is {length}"):
            side()
