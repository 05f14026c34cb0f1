"""The WGSL language: parser, types and layout, constant expressions, and rewrites. Needs no GPU."""

from .module import Module, Resource, read
from .outline import Outline, outline
from .source import MAX_CHARACTERS, MAX_NESTING

__all__ = ["MAX_CHARACTERS", "MAX_NESTING", "Module", "Outline", "Resource", "outline", "read"]
