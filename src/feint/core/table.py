"""The user's rows as one matrix of numbers, and the way back to their container and dtypes."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from feint.core.containers import plain_container, row_shape, stands_for_polars, take_rows
from feint.core.errors import DataError, listing

MOST_VALUES = 250_000_000


def _as_it_is(rows: Any) -> Any:
    return rows


@dataclass(frozen=True)
class Table:
    """Rows in float64. A column of categories holds positions in its `levels`; a missing value is NaN."""

    source: Any  # a pandas DataFrame, a two-dimensional array or a CSR matrix
    names: tuple[Any, ...]
    dtypes: tuple[np.dtype, ...]  # object for a column of categories
    levels: Mapping[int, tuple[Any, ...]]
    numbers: np.ndarray  # read-only, since it may be the user's own array
    nones: frozenset[int] = frozenset()  # columns whose blanks are None, which scikit-learn tells from NaN
    export: Callable[[Any], Any] = _as_it_is  # from the source's kind of container to the user's
    either_blank: frozenset[int] = frozenset()  # columns that can hold both. One kind is then among the levels.
    row_shape: tuple[int, ...] = ()  # if the user's rows have several axes, which the source has flattened

    @classmethod
    def of(cls, X: Any) -> Self:
        (source, export), shape = plain_container(X), row_shape(X)
        if source.shape[0] * source.shape[1] > MOST_VALUES:
            raise DataError(
                f"{source.shape[0]:,} rows of {source.shape[1]:,} columns are over the limit of {MOST_VALUES:,} "
                "values. Take a sample of the rows."
            )
        if isinstance(source, pd.DataFrame) or source.dtype.kind == "O":
            return replace(cls._of_frame(pd.DataFrame(source), source), export=export, row_shape=shape)
        dense = source.astype(np.float64).toarray() if hasattr(source, "toarray") else source
        numbers = np.asarray(dense, np.float64, order="C").view()
        numbers.flags.writeable = False
        width = source.shape[1]
        return cls(source, tuple(range(width)), (source.dtype,) * width, {}, numbers, export=export, row_shape=shape)

    @classmethod
    def _of_frame(cls, frame: pd.DataFrame, source: Any, categories: Collection[int] = ()) -> Self:
        if frame.columns.has_duplicates:
            repeated = listing(frame.columns[frame.columns.duplicated()])
            raise DataError(f"Column names must be unique, but these repeat: {repeated}. Rename them.")
        if any(dtype == np.dtype(object) for dtype in frame.dtypes):
            frame = frame.infer_objects()
        dtypes = tuple(_storage(object if j in categories else dtype) for j, dtype in enumerate(frame.dtypes))
        numeric = [j for j, dtype in enumerate(dtypes) if dtype.kind != "O"]
        numbers = np.empty(frame.shape)
        numbers[:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=np.float64, na_value=np.nan)
        levels = {}
        for j in sorted(set(range(len(dtypes))) - set(numeric)):
            try:
                column = frame.iloc[:, j].astype("category").cat
            except TypeError:
                raise DataError(f"Column {frame.columns[j]!r} holds lists or the like. Drop it (--ignore).") from None
            levels[j] = tuple(column.categories.tolist())
            numbers[:, j] = np.where(column.codes < 0, np.nan, column.codes)
        original = pd.DataFrame(source, dtype=object) if isinstance(source, np.ndarray) else source
        objects = [j for j in levels if original.dtypes.iloc[j] == np.dtype(object)]
        either, nones = (frozenset(), set(levels)) if stands_for_polars(source) else (frozenset(objects), set())
        for j in either:
            blanks = np.flatnonzero(np.isnan(numbers[:, j]))
            is_none = np.array([value is None for value in original.iloc[blanks, j]], dtype=bool)
            if is_none.any() and is_none.all():
                nones.add(j)
            elif is_none.any():
                numbers[blanks[is_none], j], levels[j] = len(levels[j]), (*levels[j], None)
        numbers.flags.writeable = False
        names = tuple(frame.columns.tolist())
        return cls(source, names, dtypes, levels, numbers, frozenset(nones), either_blank=either)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def is_frame(self) -> bool:
        return isinstance(self.source, pd.DataFrame)

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.source, "tocsr")

    @property
    def index(self) -> pd.Index:
        return self.source.index if self.is_frame else pd.RangeIndex(len(self))

    @property
    def empty_columns(self) -> list[int]:
        """Those that are read as numbers, but have only blanks and so may as well be of text."""
        blank = np.flatnonzero(np.isnan(self.numbers[:1]).any(axis=0)) if not self.is_sparse else ()
        return [int(j) for j in blank if j not in self.levels and np.isnan(self.numbers[:, j]).all()]

    @property
    def numbers_with_none(self) -> list[int]:
        """The columns of numbers whose blanks can reach a model as None: Python objects, and polars's booleans."""
        if not self.is_frame and self.source.dtype.kind != "O":
            return []
        stored = self._stored if self.is_frame else [self.source.dtype] * len(self.names)
        return [
            j
            for j, dtype in enumerate(self.dtypes)
            if dtype.kind != "O"
            and (stored[j] == np.dtype(object) or (dtype.kind == "b" and stands_for_polars(self.source)))
        ]

    def with_categories(self, columns: Collection[int]) -> Self:
        """The same rows, with some columns of blanks or booleans as columns of categories."""
        if not columns:
            return self
        source = self.source.astype({self.names[j]: object for j in columns} if self.is_frame else object)
        table = self._of_frame(pd.DataFrame(source), source, {*columns, *self.levels})
        return replace(table, export=self.export, row_shape=self.row_shape).with_levels(self.levels)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, source=take_rows(self.source, rows), numbers=self.numbers[rows])

    def with_levels(self, more: Mapping[int, Iterable[Any]]) -> Self:
        """Add categories that no row holds. Positions already given stay as they are."""
        levels = {j: tuple(dict.fromkeys([*held, *more.get(j, ())])) for j, held in self.levels.items()}
        return replace(self, levels=levels)

    def align(self, other: "Table") -> tuple[Self, np.ndarray]:
        """Another table's rows as numbers of this one, which gains any categories that it lacked."""
        if self.is_frame and other.is_frame and other.names != self.names:
            if absent := [name for name in self.names if name not in other.names]:
                raise DataError(f"The other rows lack columns that X has: {listing(absent)}. Add them.")
            other = Table.of(other.source[self.source.columns])
        if len(other.names) != len(self.names):
            raise DataError(f"X has {len(self.names)} columns and the other rows have {len(other.names)}.")
        held = {j: other.values(j, other.numbers[:, j]).tolist() for j in {*self.levels, *other.levels}}
        table = self.with_levels({j: [value for value in values if not pd.isna(value)] for j, values in held.items()})
        numbers = other.numbers.copy()
        for j, values in held.items():
            if j in table.levels:
                position = {level: i for i, level in enumerate(table.levels[j])}
                values = [position.get(value, np.nan) for value in values]
            elif any(isinstance(value, str) for value in values):
                raise DataError(f"Column {self.names[j]!r} holds numbers in X but text in the other rows.")
            numbers[:, j] = values
        return table, numbers

    def holds_text(self, name: Any) -> bool:
        return name in self.names and any(isinstance(v, str) for v in self.levels.get(self.names.index(name), ()))

    def values(self, column: int, numbers: np.ndarray) -> np.ndarray:
        """What these numbers stand for in one column."""
        if column not in self.levels:
            return numbers
        options = np.array([*self.levels[column], None if column in self.nones else np.nan], dtype=object)
        return options[np.nan_to_num(numbers, nan=-1).astype(int)]

    def rebuild(self, rows: np.ndarray, numbers: np.ndarray) -> Any:
        """Copies of the given rows, changed to `numbers`, in the source's container.

        Unchanged entries are copied untouched. A dtype widens only if it cannot hold a new value.
        """
        if not self.is_frame and (dtype := self.source.dtype).kind != "O":
            array = _stored_as(dtype, numbers)
            if array.dtype.kind in "iu" and (rounded := np.abs(numbers) >= 2**53).any():
                own = self.source[rows].toarray() if self.is_sparse else self.source[rows]
                array = np.where(rounded & (numbers == self.numbers[rows]), own, array)
            return type(self.source)(array) if self.is_sparse else array
        if not self.is_frame:
            copy, changed = self.source[rows], differs(self.numbers[rows], numbers)
            for j in np.flatnonzero(changed.any(axis=0)).tolist():
                copy[changed[:, j], j] = self.values(j, numbers[changed[:, j], j])
            return copy
        if set(self._stored) == {np.dtype(np.float64)}:
            frame = pd.DataFrame(numbers, self.source.index[rows], self.source.columns, copy=True)
            frame.attrs = self.source.attrs
            return frame
        by_column = enumerate(np.ascontiguousarray(numbers.T))
        frame = pd.DataFrame({j: _keep_dtype(self._rebuild_column(j, rows, new)) for j, new in by_column})
        frame.index, frame.columns, frame.attrs = self.source.index[rows], self.source.columns, self.source.attrs
        return frame

    @cached_property
    def _stored(self) -> list[Any]:
        return list(self.source.dtypes)

    def _rebuild_column(self, j: int, rows: np.ndarray, numbers: np.ndarray) -> Any:
        dtype = self._stored[j]
        # Whole numbers too large for a float must be copied from the source, not converted back.
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not (np.abs(numbers) >= 2**53).any():
            return _stored_as(dtype, numbers)
        column, changed = self.source.iloc[:, j].array.take(rows), differs(self.numbers[rows, j], numbers)
        if not changed.any():
            return column
        if isinstance(column, pd.arrays.NumpyExtensionArray) and j not in self.levels:
            return _overwrite(column.to_numpy(), changed, numbers)
        new = self.values(j, numbers[changed])
        present = new[~pd.isna(new)]
        if isinstance(column, pd.Categorical):
            column = column.add_categories([v for v in dict.fromkeys(present) if v not in column.categories])
        elif j in self.levels:
            new = new if str(column.dtype) == "object" else pd.array(new.tolist(), dtype=column.dtype)
        else:
            column = column if _holds(self.dtypes[j], present) else column.astype("Float64")
            new = pd.array(new, dtype="Float64").astype(column.dtype)
        column[changed] = new
        return column


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def differs(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Which entries changed. A value that stays missing has not."""
    changed, blank = before != after, np.isnan(before)
    return changed & ~(blank & np.isnan(after)) if blank.any() else changed


def _storage(dtype: Any) -> np.dtype:
    plain = getattr(dtype, "numpy_dtype", dtype)
    return plain if isinstance(plain, np.dtype) and plain.kind in "biuf" else np.dtype(object)


def _stored_as(dtype: np.dtype, numbers: np.ndarray) -> np.ndarray:
    """A copy in the dtype, or in float64 if that cannot hold them."""
    with np.errstate(invalid="ignore", over="ignore"):
        stored = numbers.astype(dtype)
    holds = dtype == np.float64 or (stored == numbers).all() or not differs(numbers, stored.astype(np.float64)).any()
    return stored if holds else numbers.copy()


def _holds(dtype: np.dtype, numbers: np.ndarray) -> bool:
    return _stored_as(dtype, numbers).dtype == dtype


def _overwrite(array: np.ndarray, changed: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    new = numbers[changed]
    array = array.astype(array.dtype if _holds(array.dtype, new) else np.float64)
    array[changed] = new
    return array


def _keep_dtype(column: Any) -> Any:
    # pandas would turn a bare array of Python strings into its own string dtype.
    return pd.Series(column, dtype=object) if str(column.dtype) == "object" else column
