"""NumPy arrays and SciPy sparse matrices as Arrow tables. Their features are f0, f1 and so on, as in XGBoost."""

import json
import sys
from typing import Any, Self

import numpy as np
import pyarrow as pa

from xgbrun._errors import InputError

SPARSE_COLUMN = "features"
"""The one column that holds all features of sparse rows. It maps the number of each feature to its value."""
MOST_SPARSE_FEATURES = 2_000_000

_SPARSE_ROWS = pa.map_(pa.int32(), pa.float32())


def is_sparse(value: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # It is no dependency, and has no matrices unless it is imported.
    return bool(sparse and sparse.issparse(value))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_sparse(value)


def feature_names(width: int) -> list[str]:
    return [f"f{i}" for i in range(width)]


def as_matrix(array: Any, what: str) -> Any:
    """Return an array with two dimensions. One that has only one is a single column."""
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must have one or two dimensions, not {array.ndim}")
    if isinstance(array, np.matrix):  # Its columns would have two dimensions as well.
        return np.asarray(array)
    return array.reshape((array.shape[0], 1)) if array.ndim == 1 else array


class SparseRows(pa.ExtensionType):  # type: ignore[misc]
    """The type of sparse rows. Unlike the metadata of a field, a type stays with its column in a pandas frame."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(_SPARSE_ROWS, "xgbrun.sparse_rows")

    def __arrow_ext_serialize__(self) -> bytes:
        return str(self.width).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, _storage: pa.DataType, serialized: bytes) -> Self:
        return cls(int(serialized))

    def __hash__(self) -> int:
        return hash(self.width)

    def plugin_field(self) -> pa.Field:
        """Return the field by which the plugin knows such rows."""
        traits = json.dumps({"Width": self.width, "Matrix": True})
        return pa.field(SPARSE_COLUMN, _SPARSE_ROWS, metadata={"xgbrun.traits": traits})


pa.register_extension_type(SparseRows(0))  # Dask's shuffle writes columns as Arrow files, and reads them again.


def check_sparse(matrix: Any, what: str) -> None:
    """Refuse a sparse matrix of two dimensions that cannot hold features."""
    width = matrix.shape[1]
    if not 1 <= width <= MOST_SPARSE_FEATURES:
        raise InputError(f"{what} has {width} columns, but a sparse matrix may have 1 to {MOST_SPARSE_FEATURES}")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, not {matrix.dtype}")


def sparse_rows(matrix: Any, name: str, first_row: int = 0) -> pa.ExtensionArray:
    """Convert the stored values of a sparse matrix. A stored 0 stays a value, and a stored NaN is left out.

    For errors, `name` is that of the rows, and `first_row` the place of these among them.
    """
    rows = matrix.tocsr()
    if not rows.has_canonical_format:  # For SciPy, the entries of one cell add up.
        rows = rows.copy()
        rows.sum_duplicates()
    with np.errstate(over="ignore"):  # What is too large becomes infinite.
        values = rows.data.astype(np.float32, copy=False)
    starts, indices = rows.indptr, rows.indices
    infinite = np.flatnonzero(np.isinf(values))
    if len(infinite):
        row, column = first_row + int(np.searchsorted(starts, infinite[0], "right")), f"f{indices[infinite[0]]}"
        problem = f'feature "{column}" is {rows.data[infinite[0]]}, which is infinite or too large for a float32'
        raise InputError(f"{name}, row {row}: {problem}", name, column, row)
    absent = np.flatnonzero(np.isnan(values))
    if len(absent):
        starts = starts - np.searchsorted(absent, starts)
        indices, values = np.delete(indices, absent), np.delete(values, absent)
    storage = pa.MapArray.from_arrays(pa.array(starts, pa.int32()), pa.array(indices, pa.int32()), pa.array(values))
    return pa.ExtensionArray.from_storage(SparseRows(rows.shape[1]), storage)
