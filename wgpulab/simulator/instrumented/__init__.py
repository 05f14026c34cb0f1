"""Rewrites of a shader that make it report on itself, as it runs on the GPU."""
