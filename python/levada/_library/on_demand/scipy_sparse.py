"""scipy.sparse: products of CSR, CSC and BSR matrices with dense ones.

A transpose or a conjugate is a `Derived` value, which reads the arrays of its source.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sparse

from levada._core import Refusal
from levada._library import implements
from levada._library.layouts import settled
from levada._reader import numbers
from levada._reader.context import Reader
from levada._reader.registry import primitive
from levada._reader.values import Array, Derived, Instance, is_integral, type_name, type_of

# Not their subclasses, which may multiply in ways of their own.
_TRANSPOSES = {
    sparse.csr_array: sparse.csc_array,
    sparse.csc_array: sparse.csr_array,
    sparse.bsr_array: sparse.bsr_array,
    sparse.csr_matrix: sparse.csc_matrix,
    sparse.csc_matrix: sparse.csr_matrix,
    sparse.bsr_matrix: sparse.bsr_matrix,
}
_ARRAYS = ("indptr", "indices", "data")
_CHANGED = (
    "this function takes the transpose or conjugate of `{}`, and may write to its arrays or pass "
    "them to a recursive call; take it outside the function, and pass it in"
)
_MALFORMED = "the sparse matrix is malformed"


class Storage(NamedTuple):
    """A matrix by rows, of which CSC is the transpose."""

    starts: Any
    columns: Any
    values: Any
    shape: Any  # as stored
    transposes: bool
    conjugates: bool


def _members(*names: str) -> list[Any]:
    """Those of all six classes, as the classes hold them."""
    return [
        next(vars(base)[name] for base in kind.__mro__ if name in vars(base))
        for kind in _TRANSPOSES
        for name in names
    ]


# The reader supplies these three.


def storage_of(matrix: Any) -> Storage:
    is_by_columns = matrix.format == "csc"
    shape = matrix.shape[::-1] if is_by_columns else matrix.shape
    return Storage(matrix.indptr, matrix.indices, matrix.data, shape, is_by_columns, False)


def derived(matrix: Any, transposes: bool, conjugates: bool) -> Any:
    matrix = matrix.T if transposes else matrix
    return matrix.conj() if conjugates else matrix


def product(stored: Storage, dense: Any) -> Any:
    """For blocks of rank 3, one type of index, and the type of `dense`, which has enough rows."""
    matrix = sparse.bsr_array((stored.values, stored.columns, stored.starts), stored.shape)
    return derived(matrix, stored.transposes, stored.conjugates) @ dense


def _origin(matrix: Any) -> tuple[Instance, bool, bool]:
    """The input behind a matrix, and whether that has been transposed and conjugated."""
    if type_of(matrix) not in _TRANSPOSES:
        raise Refusal(
            f"a '{type_name(matrix)}' is not supported in compiled code; convert it with .tocsr()"
        )
    if isinstance(matrix, Derived):
        transposes, conjugates = matrix.changes
        return matrix.source, transposes, conjugates
    if not isinstance(matrix, Instance):
        raise Refusal("a sparse matrix must be made outside compiled code")
    return matrix, False, False


@primitive(storage_of)
def _storage_of(r: Reader, matrix: Any) -> Storage:
    source, transposes, conjugates = _origin(matrix)
    name, form = source.name, source.sample.format
    # Its first reading settles that the shape is no constant, so one variant serves all sizes.
    r.inputs.hidden(("attribute", source, "_shape"), f"{name}._shape", may_fold=False)
    shape, starts, columns, values = (
        r.find_input(("attribute", source, part), f"{name}.{part}") for part in ("_shape", *_ARRAYS)
    )
    if not isinstance(shape, tuple) or len(shape) != 2 or not all(map(is_integral, shape)):
        raise Refusal(f"`{name}` must have two dimensions")
    for array, rank in ((starts, 1), (columns, 1), (values, 3 if form == "bsr" else 1)):
        if type_of(array) is not np.ndarray or array.rank != rank:
            raise Refusal(f"the arrays of `{name}` do not have the ranks of its format")
    if not all(np.dtype(array.dtype).kind in "iu" for array in (starts, columns)):
        raise Refusal(f"the indices of `{name}` must be integers")
    if form == "csc":
        shape, transposes = shape[::-1], not transposes
    conjugates &= np.dtype(values.dtype).kind == "c"
    return Storage(starts, columns, values, shape, transposes, conjugates)


@primitive(derived)
def _derived(r: Reader, matrix: Any, transposes: bool, conjugates: bool) -> Derived:
    _storage_of(r, matrix)  # refuses what no product would take
    source, was_transposed, was_conjugated = _origin(matrix)
    # SciPy may make copies, which a later write would not reach.
    cause = _CHANGED.format(source.name)
    r.inputs.unchanging += [(r.inputs.attribute(source, part), cause) for part in _ARRAYS]
    kind = _TRANSPOSES[type_of(matrix)] if transposes else type_of(matrix)
    return Derived(kind, source, (was_transposed ^ transposes, was_conjugated ^ conjugates))


@primitive(product, takes_mixed_items=True)
def _product(r: Reader, stored: Storage, dense: Array) -> Array:
    starts, columns, blocks = (array.view for array in stored[:3])
    shape = [numbers.to_index(r, extent) for extent in stored.shape]
    flags = stored.transposes, stored.conjugates
    return Array(r.arrays.sparse_product(starts, columns, blocks, shape, *flags, dense.view))


def _in_blocks(matrix: Any) -> Storage:
    """With values of rank 3, and indices of one type."""
    starts, columns, values, shape, transposes, conjugates = storage_of(matrix)
    if starts.dtype != columns.dtype or starts.dtype not in (np.int32, np.int64):
        starts, columns = np.asarray(starts, np.int64), np.asarray(columns, np.int64)
    blocks = values if values.ndim == 3 else values[:, None, None]
    return Storage(starts, columns, blocks, shape, transposes, conjugates)


def _upcast(dtype: Any) -> Any:
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def _dense(other: Any) -> Any:
    if not isinstance(other, (np.ndarray, list, tuple)) or np.ndim(other) == 0:
        raise Refusal("in compiled code, a sparse matrix is multiplied by dense arrays alone")
    return np.asarray(other)


def _times(matrix: Any, dense: Any) -> Any:
    stored = _in_blocks(matrix)
    if dense.ndim > 2:
        raise ValueError("could not interpret dimensions")
    if not settled(len(dense) == matrix.shape[1]):
        raise ValueError("matmul: dimension mismatch with signature (n,k),(k,m)->(n,m)")
    dtype = _upcast(np.promote_types(stored.values.dtype, dense.dtype))
    return product(stored, np.asarray(dense, dtype))


def _reject_scalar(other: Any) -> None:
    is_number = isinstance(other, (int, float, complex, np.generic))
    if is_number or (isinstance(other, np.ndarray) and other.ndim == 0):
        raise ValueError("Scalar operands are not allowed, use '*' instead")


@implements(sparse.csr_matrix.__mul__)
def multiply(self: Any, other: Any) -> Any:
    return _times(self, _dense(other))


@implements(sparse.csr_matrix.__rmul__)
def multiply_from_left(self: Any, other: Any) -> Any:
    return _times(self.T, _dense(other).T).T


@implements(*_members("__matmul__"))
def matmul(self: Any, other: Any) -> Any:
    _reject_scalar(other)
    return multiply(self, other)


@implements(*_members("__rmatmul__"))
def matmul_from_left(self: Any, other: Any) -> Any:
    _reject_scalar(other)
    return multiply_from_left(self, other)


@implements(*_members("dot"))
def dot(self: Any, other: Any) -> Any:
    return matmul(self, other) if isinstance(other, np.ndarray) else multiply(self, other)


@implements(*_members("T", "transpose"))
def transpose(self: Any) -> Any:
    return derived(self, True, False)


@implements(*_members("conj", "conjugate"))
def conjugate(self: Any) -> Any:
    return derived(self, False, True)


@implements(*_members("shape"))
def shape(self: Any) -> Any:
    stored = storage_of(self)
    return stored.shape[::-1] if stored.transposes else stored.shape


@implements(*_members("ndim"))
def ndim(self: Any) -> int:
    return len(storage_of(self).shape)


@implements(*_members("dtype"))
def dtype(self: Any) -> Any:
    return storage_of(self).values.dtype


@implements(*_members("nnz", "size"))
def nnz(self: Any) -> int:
    stored = storage_of(self)
    count = int(stored.starts[-1])
    if stored.values.ndim == 3:
        return count * int(stored.values.shape[1] * stored.values.shape[2])
    return count


def _require_well_formed(stored: Storage) -> None:
    starts, columns, blocks, (rows, wide), _, _ = stored
    capacity, height, width = blocks.shape
    if height == 0 or width == 0 or len(starts) == 0:
        raise ValueError(_MALFORMED)
    if not settled((len(starts) - 1) * height == rows) or wide % width != 0 or starts[0] != 0:
        raise ValueError(_MALFORMED)
    if starts[-1] > min(capacity, len(columns)) or (starts[1:] < starts[:-1]).any():
        raise ValueError(_MALFORMED)
    covered = columns[: starts[-1]]
    if ((covered < 0) | (covered >= wide // width)).any():
        raise ValueError(_MALFORMED)


@implements(*_members("diagonal"))
def diagonal(self: Any, k: Any = 0) -> Any:
    if not isinstance(k, (int, np.signedinteger)):
        raise Refusal("the `k` of a sparse matrix's diagonal must be an int")
    stored = _in_blocks(self)
    _require_well_formed(stored)
    starts, columns, blocks, (rows, wide), transposes, conjugates = stored
    _, height, width = blocks.shape
    offset = -int(k) if transposes else int(k)
    top, left = max(-offset, 0), max(offset, 0)
    result = np.zeros(max(min(rows - top, wide - left), 0), _upcast(blocks.dtype))
    for n in range(len(result)):
        i, r = divmod(top + n, height)
        j, c = divmod(left + n, width)
        for entry in range(starts[i], starts[i + 1]):
            if columns[entry] == j:
                result[n] += np.conj(blocks[entry, r, c]) if conjugates else blocks[entry, r, c]
    return result
