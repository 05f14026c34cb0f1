"""Mixtures of experts: a router sends each token through a few of many small networks, and mixes their results.

The experts are chosen on the GPU, so a plan depends on shapes alone. MoE's layers run on GroupedMatMul's kernels, and
QMoE's on MatMulNBits' `packed` one, which reads only the chosen experts' weights. All values between steps are float32.
"""

from . import ops

OPS = ops.OPS
