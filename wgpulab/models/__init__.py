"""Whole ONNX graphs: running them, and checking them node by node."""
