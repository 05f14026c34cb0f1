LAYOUTS = {
    "LayerNormalization": ["shape=6x132 outputs=3", "shape=6x7"],
    "RMSNormalization": ["shape=6x37"],
    "InstanceNormalization": ["shape=2x3x4x5"],
    "GroupNormalization": ["shape=3x4x5 num_groups=2"],
    "BatchNormalization": ["shape=3x6x4", "shape=1x6x9 training_mode=1 outputs=3"],
    "MeanVarianceNormalization": ["shape=3x6x2x2", "shape=6x9 axes=1"],
    "LpNormalization": ["shape=6x20", "shape=6x7 p=1"],
}
