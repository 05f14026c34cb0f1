"""Kernels and geometry that several families share."""
