"""What the lessons use beside the lab itself: a grader, a view of bits, plots, and simulated flushing."""

from .bit_rows import show_bits
from .flushing import simulate_flushing
from .grading import grade
from .plotting import plot

__all__ = ["grade", "plot", "show_bits", "simulate_flushing"]
