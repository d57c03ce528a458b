"""`np.array_equal` on arrays that agree up to some point. Run it with `levada bench`.

The axes are those of NVIDIA's benchmark of `thrust::equal`. The bytes must follow the prefix.
"""

from typing import Any

import numpy as np

import levada


@levada.jit(fallback="none")
def array_equal(a: Any, b: Any) -> Any:
    return np.array_equal(a, b)


def setup(elements: int, prefix: float) -> tuple[Any, Any]:
    a, b = np.ones(elements, np.int32), np.ones(elements, np.int32)
    b[int(prefix * elements) :] = 2
    if array_equal(a, b) != np.array_equal(a, b):
        raise AssertionError("the answer is wrong")
    a.flags.writeable = b.flags.writeable = False  # so that no copy is kept for restoring them
    return a, b


levada.bench(
    {"Levada": array_equal, "NumPy": np.array_equal},
    setup,
    axes={"elements": [2**16, 2**20, 2**24, 2**28], "prefix": [0.0, 0.5, 1.0]},
    name="array_equal",
    mode="cold",
    timeout=3,
)
