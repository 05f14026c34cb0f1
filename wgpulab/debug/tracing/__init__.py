"""Looking inside a shader: `wl.trace`, and what it answers with."""
