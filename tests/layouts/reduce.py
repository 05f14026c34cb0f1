import wgpulab as wl

ROW_OPS = ("Hardmax", "ArgMax", "ArgMin", "Softmax", "LogSoftmax")

LAYOUTS = {
    **{op: ["shape=6x1028 axis=1", "shape=2x70x8 axis=1"] for op in ROW_OPS},
    **{op: ["shape=6x1028 axes=1", "shape=2x70x8 axes=1"] for op in wl.ops() if op.startswith("Reduce")},
}
