"""The library's own kernels as the subject of a check."""
