"""Runs a Job in NumPy, many threads at once under masks, while a Watcher looks on. Needs no GPU."""
