"""What the lessons use beside the lab itself: a grader, the list of lessons, a view of bits, plots and flushing."""

from ..formats.course.lessons import contents
from .bit_rows import show_bits
from .flushing import simulate_flushing
from .grading import grade
from .plotting import plot

__all__ = ["contents", "grade", "plot", "show_bits", "simulate_flushing"]
