RAGGED = "shape=2x3x6x7 kernel_shape=3,2 strides=2,2 pads=1,0,1,1"

LAYOUTS = {
    "MaxPool": [f"{RAGGED} outputs=2"],
    "AveragePool": [RAGGED],
    "LpPool": lambda dtype: [f"{RAGGED} p={2 if dtype == 'float16' else 3}"],
}
