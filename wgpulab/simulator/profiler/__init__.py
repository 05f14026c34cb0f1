"""Counts what each line of a shader does, and what that would cost on a model GPU."""
