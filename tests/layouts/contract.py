LAYOUTS = {
    "MatMul": ["shape=2x35x19;19x33", "shape=36x40;40x44"],
    "Einsum": ["shape=9x10;10x11;11x12 equation=ij,jk,kl->li", "shape=5x5x7 equation=iij->j"],
    "Gemm": ["shape=7x6;5x6;7x1 transB=1 alpha=0.75 beta=-3", "shape=12x9;12x8 transA=1"],
    "GroupedMatMul": ["shape=9x6;3x6x5"],
    "MatMulInteger": ["shape=2x9x7;7x10"],
    "QLinearMatMul": ["shape=2x9x7;7x10"],
    "Conv": ["shape=2x4x5x6;6x2x2x3 group=2 pads=1,0,2,1 strides=2,1"],
    "ConvInteger": ["shape=2x4x5x6;6x2x2x3 group=2 pads=1,0,2,1 strides=2,1"],
    "QLinearConv": ["shape=2x4x5x6;6x2x2x3 group=2 pads=1,0,2,1 strides=2,1"],
    "ConvTranspose": ["shape=2x4x3x3;4x1x2x3 group=2 pads=1,0,0,1 strides=3,2"],
    "CausalConvWithState": ["shape=2x3x9 activation=silu dilation=2", "shape=2x3x9"],
    "DeformConv": ["shape=2x4x4x5;6x2x2x3 group=2 offset_group=2 pads=1,0,0,1"],
}
