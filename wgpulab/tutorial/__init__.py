"""What the walkthroughs use beside the lab itself: a grader, a view of bits, and simulated flushing."""

from .bit_rows import show_bits
from .flushing import simulate_flushing
from .grading import grade

__all__ = ["grade", "show_bits", "simulate_flushing"]
