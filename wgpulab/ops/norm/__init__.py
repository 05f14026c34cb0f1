"""The normalisations.

All but LRN lower to y = (x − mean) / divisor × scale + bias, where a row spans any set of axes.

The variance is summed from deviations, and the mean is held in two floats, for rows whose mean is far larger than their
spread. The mean is measured from an element of the row, so a constant row gives exactly the bias. Statistics are kept
in units of the row's largest power of two, so squares neither overflow nor flush. An element whose result or scale is
tiny, huge or not finite is redone with an unbounded exponent.
"""

from . import lrn, ops, skip

OPS = [*ops.OPS, *lrn.OPS, *skip.OPS]
