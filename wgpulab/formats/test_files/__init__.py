"""The files that `wgpulab test` runs."""
