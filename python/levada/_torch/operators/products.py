"""Matrix products."""

from collections.abc import Callable
from typing import Any

from levada._core import Expr
from levada._torch.arrays import Array, elementwise, matmul
from levada._torch.kernels.panels import Packed, PanelShape, Slabs
from levada._torch.kernels.tiled_product import Factors, multiply_in_tiles
from levada._torch.numbers import Number
from levada._torch.operators.registry import Kind, Result, aten, lowers
from levada._torch.writing import writer

_FEWEST_ROWS, _FEWEST_COLUMNS, _FEWEST_TERMS = 2, 8, 4


def is_at_least(extent: Expr, least: int) -> bool:
    """A dynamic extent is taken to be."""
    return extent.constant is None or extent.constant >= least


def suits_tiles(*arrays: Array) -> bool:
    is_empty = any(extent == 0 for array in arrays for extent in array.shape)
    return writer().is_for_cpu and arrays[0].dtype.startswith("float") and not is_empty


@lowers(aten.mm.default, aten.bmm.default, kind=Kind.KERNEL)
def product(out: Result, left: Array, right: Array | Packed) -> Array:
    *stack, rows, columns = out.shape
    lefts = left if stack else left.with_axes([None, 0, 1])
    if isinstance(right, Packed):
        slabs = Slabs(1, right.shape[0], PanelShape.of(out.dtype))
        factors = Factors(1, rows, columns, lefts, right.panels, slabs)
    else:
        least = (rows, _FEWEST_ROWS), (columns, _FEWEST_COLUMNS), (left.shape[-1], _FEWEST_TERMS)
        if not suits_tiles(left, right) or not all(is_at_least(*each) for each in least):
            return out.like(matmul(left, right))
        rights = right if stack else right.with_axes([None, 0, 1])
        factors = Factors(lefts.shape[0], rows, columns, lefts, rights, None)
    result = out.allocate()

    def row_writer(group: Expr, row: Expr) -> Callable[[Expr, Number], None]:
        def write(column: Expr, element: Number) -> None:
            at = [group, row, column][-out.rank :]
            result[at] = out.finish(element, at)

        return write

    multiply_in_tiles(factors, row_writer)
    return result


@lowers(aten.addmm.default)
def addmm(out: Result, bias: Array, left: Array, right: Array, beta: Any, alpha: Any) -> Array:
    """With factors of 1, it is rewritten."""
    products = product(out, left, right)
    if not isinstance(beta, Number) and beta == 0:  # then a NaN in the bias is not seen
        return elementwise(lambda p: p * alpha, products)
    return elementwise(lambda p, b: p * alpha + b * beta, products, bias)
