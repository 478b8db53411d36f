"""How each of a model's inputs follows from one of the user's columns.

NaN means missing. Steps compute with NaN and infinities as floats do: whether the model accepts them is for it to say.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Protocol

import numpy as np
import pandas as pd

from feint.models.floats import FLOAT64_MAX, below, last_true, point_edges

NO_EDGES = np.empty(0)
UNDEFINED = np.inf
"""What a lookup gives for a value on which its encoder is expected to raise an error."""


class Step(Protocol):
    """One transformation of a single column."""

    def __call__(self, values: np.ndarray) -> np.ndarray: ...

    def pull(self, edges: np.ndarray) -> np.ndarray:
        """The input's edges at which the output crosses one of these, jumps, or bends."""

    def slope(self, values: np.ndarray) -> np.ndarray | float:
        """The derivative between edges; NaN where that is not constant."""


@dataclass(frozen=True, eq=False)
class Monotone:
    """A function that never falls, or never rises, on its domain, and is convex or concave between kinks."""

    function: Callable[[np.ndarray], np.ndarray]
    dtype: Any  # the precision that it works in
    gradient: float = np.nan
    falls: bool = False
    lowest: float = -np.inf  # under this it is undefined
    kinks: np.ndarray = field(default_factory=lambda: NO_EDGES)  # input edges
    jumps: np.ndarray = field(default_factory=lambda: NO_EDGES)  # output edges
    flat_outside: tuple[float, float] = (-np.inf, np.inf)  # it is clipped to these

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.clip(self.function(as_numbers(values).astype(self.dtype)), *self.flat_outside).astype(np.float64)

    def pull(self, edges: np.ndarray) -> np.ndarray:
        low, high = np.array(self.flat_outside, dtype=self.dtype).astype(np.float64)
        edges = np.concatenate([edges, self.jumps, [low, below(high)] if np.isfinite(high) else []])
        edges = np.unique(edges[np.isfinite(edges)])
        largest = float(np.finfo(self.dtype).max)

        def holds(candidates: np.ndarray) -> np.ndarray:
            return (self(candidates.ravel()).reshape(candidates.shape) <= edges[:, None]) != self.falls

        if self.lowest == -np.inf:
            return np.append(last_true(holds, len(edges), -largest, largest, self._around_inverse(edges)), self.kinks)
        # At the very end of its domain it may be infinite, and under that, missing.
        end = np.array([self.lowest], dtype=self.dtype)
        ends = np.concatenate([below(end), end]).astype(np.float64)
        ends = last_true(lambda x: x.astype(self.dtype) <= ends[:, None], 2, -largest, largest)
        return np.concatenate([last_true(holds, len(edges), self.lowest, largest), self.kinks, ends])

    def _around_inverse(self, outputs: np.ndarray) -> np.ndarray | None:
        """For a straight line, inputs a rounding error to either side of those that give these outputs."""
        if not abs(self.gradient) > 0:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            origin = self(np.zeros(1))
            error = 2 * np.finfo(self.dtype).eps * (np.abs(outputs) + abs(origin)) / abs(self.gradient)
            return np.nan_to_num(((outputs - origin) / self.gradient)[:, None] + error[:, None] * [-1, 1])

    def slope(self, values: np.ndarray) -> np.ndarray | float:
        low, high = np.array(self.flat_outside, dtype=self.dtype)
        return np.where((low < self(values)) & (self(values) < high), self.gradient, 0.0)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A number for each category."""

    table: Mapping[Any, float]
    otherwise: float
    missing: float
    is_complete: bool = False  # whether any other category is refused, or else taken for one of these

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "O":
            found = np.array([self.table.get(value, self.otherwise) for value in values.tolist()], dtype=np.float64)
        else:
            distinct, which = np.unique(values, return_inverse=True)
            found = np.array([self.table.get(value, self.otherwise) for value in distinct.tolist()])[which]
        return np.where(values != values, self.missing, found)

    def pull(self, edges: np.ndarray) -> np.ndarray:
        return point_edges(np.array([key for key in self.table if isinstance(key, int | float)], dtype=np.float64))

    def slope(self, values: np.ndarray) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class Equals:
    """1 for one whole-numbered code, and 0 for the others."""

    code: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values == self.code).astype(np.float64)

    def pull(self, edges: np.ndarray) -> np.ndarray:
        return NO_EDGES  # the step that makes the codes knows where they change

    def slope(self, values: np.ndarray) -> float:
        return 0.0


@dataclass(frozen=True, eq=False)
class Fill:
    """Puts one value in place of another, or of blanks."""

    marker: Any
    value: Any

    def __call__(self, values: np.ndarray) -> np.ndarray:
        filled = values.astype(values.dtype if isinstance(self.value, int | float) else object)
        filled[self._marked(values)] = self.value
        return filled

    def pull(self, edges: np.ndarray) -> np.ndarray:
        is_number = not isinstance(self.marker, str) and not pd.isna(self.marker)
        return np.append(edges, point_edges(np.array([self.marker] * is_number, dtype=np.float64)))

    def slope(self, values: np.ndarray) -> np.ndarray:
        return np.where(self._marked(values), 0.0, 1.0)

    def _marked(self, values: np.ndarray) -> np.ndarray:
        if self.marker is pd.NA:
            return pd.isna(values)
        return values != values if self.marker != self.marker else values == self.marker


@dataclass(frozen=True, eq=False)
class Signal:
    """A column, or a step applied to another signal."""

    column: int
    step: Step | None = None
    parent: "Signal | None" = None

    def then(self, step: Step) -> "Signal":
        return Signal(self.column, step, self)

    @property
    def steps(self) -> list[Step]:
        return [*self.parent.steps, self.step] if self.parent and self.step else []

    @cached_property
    def is_curved(self) -> bool:
        bends = isinstance(self.step, Monotone) and math.isnan(self.step.gradient)
        return bends or (self.parent is not None and self.parent.is_curved)

    @property
    def named_values(self) -> list[Any]:
        """The column's values that it looks for: an imputer's markers, and an encoder's categories."""
        markers = [step.marker for step in takewhile(lambda step: isinstance(step, Fill), self.steps)]  # type: ignore[attr-defined]
        return [*(self.categories or ()), *(marker for marker in markers if not pd.isna(marker))]

    @property
    def categories(self) -> Sequence[Any] | None:
        """Those that it knows by value, if the first step to look at the column's value does that."""
        first = next((step for step in self.steps if not isinstance(step, Fill)), None)
        return [category for category in first.table if category is not None] if isinstance(first, Lookup) else None


def pull_edges(wanted: Mapping[Signal, np.ndarray]) -> np.ndarray:
    """The column's edges behind some edges of its signals. A step that several share is searched once."""
    pending, raw = {signal: [edges] for signal, edges in wanted.items()}, [NO_EDGES]
    while pending:
        depth = max(len(signal.steps) for signal in pending)
        for signal in [signal for signal in pending if len(signal.steps) == depth]:
            edges = np.concatenate(pending.pop(signal))
            if signal.parent and signal.step:
                pending.setdefault(signal.parent, []).append(signal.step.pull(edges))
            else:
                raw.append(edges)
    edges = np.concatenate(raw)
    return edges[np.abs(edges) < FLOAT64_MAX]


class Trace:
    """Some values of one column, followed through its signals."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.undefined = np.zeros(len(values), dtype=bool)  # by value: whether a lookup so far had no answer
        self.nonfinite = np.zeros(len(values), dtype=bool)  # whether arithmetic so far gave NaN or an infinity
        self._seen: dict[Signal, np.ndarray] = {}

    def __getitem__(self, signal: Signal) -> np.ndarray:
        if signal.parent is None or signal.step is None:
            return self.values
        if signal not in self._seen:
            output = self._seen[signal] = signal.step(self[signal.parent])
            if isinstance(signal.step, Lookup):
                self.undefined |= output == UNDEFINED
            elif isinstance(signal.step, Monotone):
                self.nonfinite |= ~np.isfinite(output)
        return self._seen[signal]

    def numbers(self, signal: Signal) -> np.ndarray:
        return as_numbers(self[signal]).astype(np.float64, copy=False)

    def slope(self, signal: Signal) -> np.ndarray:
        if signal.parent is None or signal.step is None:
            return np.ones(len(self.values))
        own, before = signal.step.slope(self[signal.parent]), self.slope(signal.parent)
        return np.where((own == 0) | (before == 0), 0.0, own * before)


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Text, such as an imputer may put among numbers, becomes NaN."""
    return pd.to_numeric(values, errors="coerce") if values.dtype.kind == "O" else values


def coded_by_value(categories: Sequence[Any], unseen: float, is_complete: bool = False) -> Lookup:
    """Each category is its position in the list. None is missing, unless it is listed."""
    codes = {category: float(code) for code, category in enumerate(categories)}
    return Lookup({None: np.nan} | codes, unseen, np.nan, is_complete)
