"""Input patterns, error bounds and verdicts. NumPy only."""
