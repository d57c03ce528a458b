"""Products whose X and Y are on a device already, such as CuPy's and PyTorch's arrays."""

import math
from typing import Any

import numpy as np

from levada import _core
from levada._device_arrays import Loan, is_device_array

# How hard NumPy may try to show that two interleaved views share no element.
_MOST_OVERLAP_WORK = 10**6


class LentOperands:
    """A plan checks `x` and `out`, which are shadows, as it would NumPy's own arrays."""

    def __init__(self, target: str, X: Any, out: Any) -> None:
        arrays = [X] if out is None else [X, out]
        if not all(map(is_device_array, arrays)):
            raise TypeError("X and out must both be on the device, or both on the host")
        self._loan, self.result = Loan(target, arrays), out
        self.x, self.x_address = self._loan.shadow_and_address(X)
        self.out: Any
        self.out, self.y_address = (None, 0) if out is None else self._loan.shadow_and_address(out)

    def require_usable(self, x: Any, y: Any = None) -> None:
        """These are what the plan would give a kernel. It cannot have a copy made on the device."""
        if x.dtype != self.x.dtype:
            raise TypeError(
                f"X on a device must be {x.dtype} for this product, and not {self.x.dtype}"
            )
        if x is not self.x or (y is not None and y is not self.out):
            raise ValueError("a device array's address and strides must be multiples of its items")
        if y is not None and _may_share_elements(x, y):
            raise ValueError("X and out overlap on the device; pass a copy of X")

    def new_out(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """Makes `result` on the device, and gives its shadow."""
        self.out = np.ndarray(
            shape, dtype, _core.untouched_bytes(math.prod(shape) * dtype.itemsize + 1)
        )
        self.result, self.y_address = self._loan.new_result(self.out)
        return self.out


def has_device_array(target: str, *arrays: Any) -> bool:
    return target != "cpu" and any(map(is_device_array, arrays))


def _may_share_elements(x: Any, y: Any) -> bool:
    try:
        return np.shares_memory(x, y, max_work=_MOST_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
