"""Other runtimes, in the place of our kernels or of our reference."""

from .engine import NAMED, OURS, Engine, find

__all__ = ["NAMED", "OURS", "Engine", "find"]
