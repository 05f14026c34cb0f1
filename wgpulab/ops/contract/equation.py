"""Einsum's equation."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.errors import InputError, brief
from ...core.shapes import Shape
from .problem import Label

ELLIPSIS = "..."
_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")


@dataclass(frozen=True)
class Equation:
    terms: tuple[str, ...]
    output: str

    @classmethod
    def parse(cls, text: str) -> "Equation":
        left, arrow, output = text.replace(" ", "").partition("->")
        terms = tuple(left.split(","))
        for term in (*terms, output):
            if not _TERM.fullmatch(term):
                raise _invalid(text, f"the term {brief(term)} may hold only letters and one '...'")
        counts = Counter(letter for letter in left if letter.isalpha())
        if not arrow:
            output = ELLIPSIS + "".join(sorted(letter for letter, count in counts.items() if count == 1))
        for letter, count in Counter(output.replace(ELLIPSIS, "")).items():
            if count > 1 or letter not in counts:
                raise _invalid(text, f"the output's {letter!r} {'repeats' if count > 1 else 'is in no input'}")
        return cls(terms, output)

    def __str__(self) -> str:
        return f"{','.join(self.terms)}->{self.output}"

    def input_labels(self, position: int, shape: Shape) -> list[Label]:
        """A label for each axis. Those under an ellipsis count back from -1, so they align as NumPy's do."""
        term = self.terms[position]
        letters = len(term.replace(ELLIPSIS, ""))
        if len(shape) < letters or (len(shape) > letters and ELLIPSIS not in term):
            raise _invalid(str(self), f"the term {term!r} does not fit input {position}, of shape {shape}")
        return _expand(term, len(shape) - letters)

    def resolve(self, shapes: Sequence[Shape]) -> tuple[list[list[Label]], list[Label], dict[Label, int]]:
        """Each input's labels, the output's, and every label's size."""
        if len(shapes) != len(self.terms):
            raise _invalid(str(self), f"it has {len(self.terms)} input terms, but got {len(shapes)} inputs")
        labels = [self.input_labels(position, shape) for position, shape in enumerate(shapes)]
        sizes: dict[Label, int] = {}
        for position, (own, shape) in enumerate(zip(labels, shapes, strict=True)):
            diagonal = dict(zip(own, shape, strict=True))
            for label, size in zip(own, shape, strict=True):
                known = diagonal[label] if diagonal[label] != size else sizes.setdefault(label, size)
                if known != size and (1 not in (known, size) or diagonal[label] != size):
                    name = repr(label) if isinstance(label, str) else "an axis under '...'"
                    raise InputError(f"In {self}, {name} has size {known}, but {size} in input {position}.", "shape")
                sizes[label] = size if known == 1 else known
        return labels, _expand(self.output, sum(isinstance(label, int) for label in sizes)), sizes


def _expand(term: str, ellipsis_rank: int) -> list[Label]:
    before, ellipsis, after = term.partition(ELLIPSIS)
    return [*before, *range(-ellipsis_rank if ellipsis else 0, 0), *after]


def _invalid(text: str, reason: str) -> InputError:
    return InputError(f"Equation {brief(text)}: {reason}.", "equation")
