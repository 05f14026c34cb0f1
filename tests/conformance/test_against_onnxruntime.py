"""Seeded shapes, axes and attributes, against an oracle that we did not write."""

import numpy as np
from checking import FLAG, SIZES, assert_matches_oracle, on_onnxruntime, shapes
from hypothesis import given
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case


@given(data=st.data())
def test_row_ops(data, adapter):
    op = data.draw(st.sampled_from(["Hardmax", "ArgMax", "ArgMin", "Softmax", "LogSoftmax"]))
    shape, opset = data.draw(shapes(1)), data.draw(st.sampled_from([12, 13]))
    keywords = {"axis": data.draw(st.integers(-len(shape), len(shape) - 1))}
    if op.startswith("Arg"):
        keywords |= {"keepdims": data.draw(FLAG), "select_last_index": data.draw(FLAG)}
    assert_matches_oracle(op, data.draw, adapter, shape=shape, opset=opset, pattern="ties", **keywords)


@given(data=st.data())
def test_reductions(data, adapter):
    op = data.draw(st.sampled_from([op for op in wl.ops() if op.startswith("Reduce")]))
    shape, opset = data.draw(shapes()), data.draw(st.sampled_from([11, 18]))
    axes = [axis - len(shape) * data.draw(FLAG) for axis in range(len(shape)) if data.draw(FLAG)]
    keywords = {"axes": data.draw(st.permutations(axes)) or None, "keepdims": data.draw(FLAG)}
    if opset == 18:
        keywords["noop_with_empty_axes"] = data.draw(FLAG)
    pattern = "ties" if op == "ReduceLogSum" else "random"
    assert_matches_oracle(op, data.draw, adapter, shape=shape, opset=opset, pattern=pattern, **keywords)


@given(data=st.data())
def test_matmul(data, adapter):
    batch, (m, k, n) = data.draw(shapes(0, 3)), data.draw(st.tuples(*[st.sampled_from([1, 3, 8, 12, 33])] * 3))

    def operand(matrix):
        own = [data.draw(st.sampled_from([size, 1])) for size in batch[data.draw(st.integers(0, len(batch))) :]]
        return data.draw(st.sampled_from([(*own, *matrix), (*own, *matrix), (k,)]))

    dtype = data.draw(st.sampled_from(["float32", "int32"]))
    assert_matches_oracle("MatMul", data.draw, adapter, shape=[operand((m, k)), operand((k, n))], dtype=dtype)


@given(data=st.data())
def test_einsum(data, adapter):
    sizes = dict(zip("abcdE", data.draw(shapes(5, 5)), strict=True))
    terms = data.draw(st.lists(st.text("abcdE", max_size=5), min_size=1, max_size=4))
    batch = data.draw(shapes(0, 2))
    used = data.draw(st.permutations(sorted(set("".join(terms)))))
    output = "->..." + "".join(used[: data.draw(st.integers(0, len(used)))]) if data.draw(FLAG) else ""
    equation = ",".join(f"{term[:1]}...{term[1:]}" for term in terms) + output
    operands = [(*map(sizes.get, term[:1]), *batch, *map(sizes.get, term[1:])) for term in terms]

    # ONNX Runtime refuses some valid equations, so the oracle here is NumPy's unoptimised loop.
    def oracle(case):
        return [np.asarray(np.einsum(equation, *case.inputs))]

    assert_matches_oracle("Einsum", data.draw, adapter, oracle=oracle, shape=operands, equation=equation, dtype="int32")


@given(data=st.data())
def test_scatter(data, adapter):
    shape = data.draw(shapes(1, 5))
    reduction = data.draw(st.sampled_from(["add", "mul", "max", "min"]))
    keywords = {"reduction": reduction, "opset": 18, "pattern": "duplicate_indices"}
    if data.draw(FLAG):
        indices = (*data.draw(shapes(0, 2)), data.draw(st.integers(1, len(shape))))

        # ONNX Runtime's ScatterND races with itself on duplicates, so it takes the updates one by one.
        def oracle(case):
            result, all_indices, updates = case.inputs
            for at in np.ndindex(indices[:-1]):
                step = [result, all_indices[at][None], updates[at][None]]
                result = on_onnxruntime(make_case("ScatterND", step, {"reduction": reduction, "opset": 18}))[0]
            return [result]

        assert_matches_oracle("ScatterND", data.draw, adapter, oracle=oracle, shape=[shape, indices], **keywords)
    else:
        axis = data.draw(st.integers(-len(shape), len(shape) - 1))
        indices = [data.draw(st.integers(1, size)) for size in shape]
        indices[axis] = data.draw(SIZES)
        assert_matches_oracle("ScatterElements", data.draw, adapter, shape=[shape, indices], axis=axis, **keywords)
