"""Convolutions. They lower to the contraction family, and run on its kernels.

Conv pads the image in one pass, and strides then find every window, at any rank. For ConvTranspose, `tiled` first
computes what each pixel gives through each tap, and for DeformConv it first writes the interpolated patches. Both run
as `dot` if that intermediate does not fit one binding.
"""

from . import causal, deformed, forward, fused, transposed

OPS = [*forward.OPS, transposed.OP, deformed.OP, *causal.OPS, fused.OP]
