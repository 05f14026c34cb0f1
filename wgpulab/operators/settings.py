"""What ONNX's schemas do not say: which inputs only steer an op, and which one gives a case its dtype.

A *setting* is an attribute, or a small input such as `axes` that the host must know to plan the op. Most were
attributes in older opsets, so a Node holds both kinds alike. The other inputs are its *operands*.
"""

# By op, each such input's name in lower case, and its kind.
_SETTING_INPUTS: dict[str, dict[str, str]] = {
    "AffineGrid": {"size": "INTS"},
    "CenterCropPad": {"shape": "INTS"},
    "Col2Im": {"image_shape": "INTS", "block_shape": "INTS"},
    "CumProd": {"axis": "INT"},
    "CumSum": {"axis": "INT"},
    "DFT": {"dft_length": "INT", "axis": "INT"},
    "Dropout": {"ratio": "FLOAT", "training_mode": "INT"},
    "Expand": {"shape": "INTS"},
    "MaxUnpool": {"output_shape": "INTS"},
    "MelWeightMatrix": {
        "dft_length": "INT",
        "sample_rate": "INT",
        "lower_edge_hertz": "FLOAT",
        "upper_edge_hertz": "FLOAT",
    },
    "NonMaxSuppression": {"max_output_boxes_per_class": "INT", "iou_threshold": "FLOAT", "score_threshold": "FLOAT"},
    "OneHot": {"depth": "TRUNCATED"},
    "Pad": {"pads": "INTS", "axes": "INTS"},
    "Reshape": {"shape": "INTS"},
    "Resize": {"roi": "FLOATS", "scales": "FLOATS", "sizes": "INTS"},
    "STFT": {"frame_step": "INT", "frame_length": "INT"},
    "Slice": {"starts": "INTS", "ends": "INTS", "axes": "INTS", "steps": "INTS"},
    "Split": {"split": "INTS"},
    "Squeeze": {"axes": "INTS"},
    "Tile": {"repeats": "INTS"},
    "TopK": {"k": "INT"},
    "Trilu": {"k": "INT"},
    "Unpack": {"count": "INT"},
    "Unsqueeze": {"axes": "INTS"},
    "Upsample": {"scales": "FLOATS"},
}
_PRINCIPAL_INPUTS = {"Where": "X", "OneHot": "values"}

# How many outputs to give, for an op that has optional ones.
OUTPUTS = "outputs"
# The INT attributes that name an element type.
ELEMENT_TYPES = ("to", "dtype", "output_dtype", "output_datatype", "output_type", "precision", "softmax_precision")


def setting_inputs(op: str) -> dict[str, str]:
    return {"axes": "INTS"} if op.startswith("Reduce") else _SETTING_INPUTS.get(op, {})


def principal_input(op: str) -> str | None:
    """The input whose dtype is the case's, where that is not the first."""
    return _PRINCIPAL_INPUTS.get(op)
