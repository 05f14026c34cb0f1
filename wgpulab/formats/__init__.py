"""The files that wgpulab reads."""
