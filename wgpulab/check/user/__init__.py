"""A user's own WGSL, and their own reference function."""
