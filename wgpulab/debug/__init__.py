"""Finding where and why a kernel fails: sweeps, shrinking, inspecting and probing."""
