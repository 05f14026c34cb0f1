"""The Explorer: its form, its viewer and its editor."""

from .widget import Explorer

__all__ = ["Explorer"]
