"""What differs between releases of NumPy. Compiled code does as the installed one would.

Each name says what has held since some release. tests/python/test_other_numpys.py has the cases.
"""

import numpy as np


def _since(release: str) -> bool:
    return np.lib.NumpyVersion(np.__version__) >= f"{release}.dev0"


ROUNDING_KEEPS_INTEGERS = _since("2.1.0")  # in floor, ceil and trunc
ONE_GUFUNC_FOR_TALL_AND_WIDE = _since("2.1.0")
INSERT_TAKES_MASKS = _since("2.2.0")
COUNT_NONZERO_GIVES_INTP = _since("2.3.0")
ROUND_COPIES_INTEGERS = _since("2.4.0")
QUANTILES_KEEP_THEIR_PRECISION = _since("2.4.0")
CROSS_NEEDS_THREE_COMPONENTS = _since("2.5.0")
EIG_IS_ALWAYS_COMPLEX = _since("2.5.0")
MESHGRID_ALWAYS_GIVES_A_TUPLE = _since("2.5.0")
WHERE_CHECKS_PYTHON_INTS = _since("2.5.0")
COND_TAKES_NAN = _since("2.5.4")
LANES_OF_NAN_ARE_WIDENED = _since("2.5.5")  # by nanquantile, for an array of quantiles
ANY_AND_ALL_TAKE_NO_DTYPE = _since("2.6.0")
DIGITIZE_COMPARES_EXACTLY = _since("2.6.0")
GRADIENT_SUBTRACTS_INTEGERS = _since("2.6.0")
I0_REACHES_THE_LARGEST_FLOAT = _since("2.6.0")
INSERT_CHECKS_EVERY_INDEX = _since("2.6.0")
INTERSECTION_KEEPS_INTEGERS = _since("2.6.0")
LINSPACE_TAKES_EQUAL_INFINITIES = _since("2.6.0")
PINV_OF_INTEGERS_IS_FLOAT = _since("2.6.0")
PTP_WRITES_LAST = _since("2.6.0")
UNWRAP_CONVERTS_FIRST = _since("2.6.0")
