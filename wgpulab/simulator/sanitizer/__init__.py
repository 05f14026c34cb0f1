"""Finds the hazards in a Job: races, out-of-bounds accesses, divergent barriers, and what depends on the GPU."""
