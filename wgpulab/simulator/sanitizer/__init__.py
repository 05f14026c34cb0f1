"""Finds the hazards in a Job: races, stray accesses, divergent barriers, and what depends on the GPU."""
