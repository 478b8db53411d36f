"""A table's numbers as a model's inputs, quickly enough for every step of an attack, and gradients the other way."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.blends import straight_end
from feint.models.forms import Form, LinearModel, TreeEnsemble
from feint.models.links import Link
from feint.models.network import Pullback
from feint.models.signals import Monotone, Signal, Trace
from feint.models.tracing import as_network


class Differentiable(Protocol):
    @property
    def link(self) -> Link: ...

    @property
    def dtype(self) -> type[np.floating]: ...

    def sums_at(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]: ...


class Encoding:
    """An input is *straight* if it is a line in a column of numbers. Other columns are *bent*, and are traced."""

    def __init__(self, signals: Sequence[Signal], table: Table) -> None:
        self.signals, self.table = signals, table
        self.columns = np.array([signal.column for signal in signals], dtype=np.int64)
        ends = [straight_end(signal) for signal in signals]
        self.slope, self.intercept, self.size, self.rounding = np.array([line for line, _ in ends]).reshape(-1, 4).T
        self.by_column: dict[int, list[int]] = defaultdict(list)
        for i, signal in enumerate(signals):
            self.by_column[signal.column].append(i)
        crooked = {signal.column for signal, (_, whole) in zip(signals, ends, strict=True) if not whole}
        self.bent = sorted(crooked | (set(table.levels) & set(self.by_column)))
        self.is_plain = np.array_equal(self.columns, np.arange(len(table.names))) and not (
            self.bent or any(signal.step for signal in signals)
        )
        self._curved = [j for j in self.bent if j not in table.levels and self._slides(j)]
        self._by_level = {
            j: self.traced(j, np.append(np.arange(len(table.levels[j])), np.nan))
            for j in self.bent
            if j in table.levels
        }
        self._blank = np.array(
            [
                Trace(np.full(1, np.nan)).numbers(signal)[0]
                if signal.step and signal.column not in self.bent
                else np.nan
                for signal in signals
            ]
        )
        self._gather = sparse.csr_array(
            (np.ones(len(signals)), self.columns, np.arange(len(signals) + 1)), (len(signals), len(table.names))
        )

    def traced(self, column: int, numbers: np.ndarray) -> np.ndarray:
        """By number: the inputs that one column gives. Those on which the model would fail are NaN."""
        inputs = self.with_overflows(column, numbers)
        return np.where(np.isinf(inputs).any(axis=1, keepdims=True), np.nan, inputs)

    def with_overflows(self, column: int, numbers: np.ndarray) -> np.ndarray:
        """The same, except that inputs which overflow are infinite."""
        trace, own = Trace(self.table.values(column, numbers)), self.by_column.get(column, [])
        inputs = (
            np.array([trace.numbers(self.signals[i]) for i in own], dtype=np.float64).reshape(len(own), len(numbers)).T
        )
        return np.where(trace.undefined[:, None], np.nan, inputs)

    def inputs(self, numbers: np.ndarray) -> np.ndarray:
        if self.is_plain:
            return numbers
        inputs = numbers.take(self.columns, axis=1) * self.slope + self.intercept
        if np.isfinite(self._blank).any():
            inputs = np.where(np.isnan(inputs), self._blank, inputs)
        for j in self.bent:
            inputs[:, self.by_column[j]] = (
                self._by_level[j][np.nan_to_num(numbers[:, j], nan=-1).astype(np.int64)]
                if j in self._by_level
                else self.traced(j, numbers[:, j].astype(np.float64))
            )
        return inputs

    def moves(self, numbers: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The moves of the straight columns that give some inputs."""
        moves = np.zeros(numbers.shape)
        moves[:, self.columns] = (inputs - self.inputs(numbers)) / self.slope
        moves[:, self.bent] = 0
        return np.nan_to_num(moves)

    def pull(self, gradients: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """From the gradients in the inputs to those in the columns. A category or a bin has none."""
        if self.is_plain:
            return gradients
        pulled = (gradients * self.slope) @ self._gather
        pulled[:, self.bent] = 0
        for j in self._curved:
            own = numbers[:, j].astype(np.float64)
            reach = 1e-4 * (np.abs(own) + 1e-3)
            below, here, above = np.split(self.traced(j, np.concatenate([own - reach, own, own + reach])), 3)
            rise = np.nan_to_num(above - here) + np.nan_to_num(here - below)
            pulled[:, j] = (gradients[:, self.by_column[j]] * rise).sum(axis=1) / np.nan_to_num(2 * reach, nan=1)
        return pulled

    def _slides(self, column: int) -> bool:
        """Whether some input changes smoothly with a bent column."""
        chains = (self.signals[i].steps for i in self.by_column[column])
        return any(all(_is_smooth(step) for step in steps) for steps in chains)


@dataclass(frozen=True)
class Encoded:
    """A network or a kernel machine, as a function of the table's numbers."""

    form: Any
    encoding: Encoding

    @property
    def link(self) -> Link:
        return self.form.link

    @property
    def dtype(self) -> type[np.floating]:
        return self.form.dtype if self.encoding.is_plain else np.float64

    def sums_at(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        sums, pullback = self.form.sums_at(self.encoding.inputs(inputs).astype(self.form.dtype, copy=False))
        return sums, lambda weights: self.encoding.pull(pullback(weights), inputs)


def gradients_of(form: Form, table: Table) -> Encoded:
    if isinstance(form, TreeEnsemble):
        raise UnsupportedError("It needs gradients, and a tree ensemble has none.")
    form = as_network(form) if isinstance(form, LinearModel) else form
    return Encoded(form, Encoding(form.inputs, table))


def _is_smooth(step: Any) -> bool:
    return step.gradient != 0 if isinstance(step, Monotone) else hasattr(step, "marker")
