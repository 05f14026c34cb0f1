"""wgpu in this process. The only package that imports it."""
