"""Adapters, and running and timing plans on them. The only layer that imports wgpu."""
