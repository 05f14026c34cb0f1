"""RNN, GRU and LSTM.

project.wgsl computes x Wᵀ + Wb for a span of steps at once. Each step then projects the state, and cell.wgsl updates
it. A GRU without `linear_before_reset` takes that pair twice, since its candidate needs the whole reset state. The
steps repeat the same dispatches, so a plan does not grow with them.

A sum that overflows or is tiny reaches the cell with a separate exponent, so that projections of opposite signs still
cancel. The bound on h Rᵀ takes the larger of two effects: that of independent errors, and that of errors of one sign.
"""

from .ops import OPS

__all__ = ["OPS"]
