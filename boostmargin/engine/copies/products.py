"""Matrix products that leave BLAS's threads asleep.

Once woken they spin for a tenth of a second, on the cores that the host is training on. Limiting them
would change a setting of the whole process, which fits in other threads share.
"""

import numpy as np

from boostmargin.arrays import Floats

_MOST_TERMS = 2**18
"""OpenBLAS does a product of up to this many multiplications on the calling thread."""
_THINNEST_SLICE = 8


def product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, in slices of its longer side, unless it is so large that threads are worth waking."""
    (rows, inner), columns = left.shape, right.shape[1]
    step = _MOST_TERMS // max(1, inner * min(rows, columns))
    if step < _THINNEST_SLICE:
        step = max(rows, columns)
    result = np.empty((rows, columns), np.result_type(left, right))
    for start in range(0, max(rows, columns), step):
        part = slice(start, start + step)
        if rows >= columns:
            np.matmul(left[part], right, out=result[part])
        else:
            np.matmul(left, right[:, part], out=result[:, part])
    return result
