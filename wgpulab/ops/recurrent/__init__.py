"""RNN, GRU and LSTM."""

from .ops import OPS

__all__ = ["OPS"]
