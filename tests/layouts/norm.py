LAYOUTS = {
    "LayerNormalization": ["shape=6x20 outputs=3"],
    "RMSNormalization": ["shape=6x7"],
    "InstanceNormalization": ["shape=2x3x2x2"],
    "GroupNormalization": ["shape=3x4x2 num_groups=2"],
    "BatchNormalization": ["shape=3x6x4", "shape=1x6x4 training_mode=1 outputs=3"],
    "MeanVarianceNormalization": ["shape=6x3 axes=1"],
    "LpNormalization": ["shape=6x4"],
}
