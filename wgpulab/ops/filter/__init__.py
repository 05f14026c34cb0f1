"""Ops that keep some of their input, so that their outputs' shapes depend on the data.

NonZero packs its marks 32 to a word, and a scan of the words' counts gives each element its place. Compress is NonZero
and Gather. Unique sorts, marks each change of value, and scans the marks; with `axis`, rounds of ranking first reduce
each slice to one key. NonMaxSuppression sorts by score, and then decides 256 boxes at a time.
"""

from . import nonzero, suppression, unique

OPS = [*nonzero.OPS, *unique.OPS, *suppression.OPS]
