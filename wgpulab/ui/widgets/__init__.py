"""Notebook widgets: thin faces on the workbench."""
