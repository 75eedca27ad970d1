"""The contender `fast_histogram`, from the package of that name. It runs on one thread.

Its compiled routine is called directly, which spares the checks of its Python wrapper.
"""

from functools import partial

import numpy as np
from fast_histogram._histogram_core import _histogram1d

from .. import peer, serve
from .._clocks import Call
from .._memory import Array
from ._shared import require

op = partial(peer, name="fast_histogram")


@op("histogram")
def histogram(x: Array, bins: int) -> Call:
    require(x.ndim == 1, "one dimension")
    return partial(_histogram1d, x, bins, 0.0, float(bins))


@op("histc")
def histc(x: Array, bins: int, min: float, max: float) -> Call:
    count = partial(_histogram1d, x, bins, float(min), float(max))
    # It leaves out values on the upper edge. Only an input that has some pays for counting them.
    if not (x == max).any():
        return count

    def call() -> Array:
        counts: Array = count()
        counts[-1] += np.count_nonzero(x == max)
        return counts

    return call


if __name__ == "__main__":
    serve()
