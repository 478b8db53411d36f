"""A linear model behind its preprocessing: in each cell, a straight line in the user's own value."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.limits import Limits
from feint.evasion.exact.acceptance import Acceptance
from feint.evasion.exact.partition import Partition
from feint.evasion.linear.knapsack import Lines, add_lines
from feint.models.floats import spread_floats
from feint.models.forms import LinearModel
from feint.models.signals import NO_EDGES, Monotone, Signal, Trace

_CURVE_ULPS = 64  # a power is an exponential of a logarithm, which multiplies the error by its exponent
_CANCELLATION = 16  # times its size that a signal may lose to centring within the usual allowance for rounding


@dataclass(frozen=True)
class Terms:
    """By cell and sum. Where preprocessing curves, the line is a chord, and `error` bounds its distance."""

    model: LinearModel
    partition: Partition
    intercept: np.ndarray
    slope: np.ndarray
    error: np.ndarray
    size: np.ndarray  # by cell: the magnitudes behind the intercepts and the slopes, which set the rounding
    curved: list[int]
    edges: dict[int, np.ndarray] = field(default_factory=dict)  # by column: those added to follow the curves

    @classmethod
    def of(
        cls, model: LinearModel, limits: Limits, accepts: Acceptance, edges: dict[int, np.ndarray] | None = None
    ) -> Self:
        for signal in model.inputs:
            if sum(isinstance(step, Monotone) and np.isnan(step.gradient) for step in signal.steps) > 1:
                raise UnsupportedError(
                    f"Column {limits.table.names[signal.column]!r} passes through two curved transforms on its way "
                    "to a linear model, and Feint can bound only one."
                )
        used = dict.fromkeys(np.flatnonzero(model.weights.any(axis=0)).tolist(), NO_EDGES)
        partition = Partition.of(model, limits, accepts, used, edges)
        curved = [f for f in range(len(partition.columns)) if partition.is_curved(f) and _is_numeric(partition, f)]
        if curved and edges is None:
            seen = limits.table.numbers[:, partition.columns[curved]].T
            quantiles = [
                np.quantile(np.append(values[np.isfinite(values)], 0), np.linspace(0, 1, 17)) for values in seen
            ]
            return cls.of(model, limits, accepts, dict(zip(partition.columns[curved].tolist(), quantiles, strict=True)))
        intercept, slope, error = np.zeros((3, len(partition.low), len(model.start)))
        size = np.zeros((len(partition.low), 2))
        for feature, inputs in enumerate(partition.inputs):
            cells, weights = slice(*partition.start[feature : feature + 2]), model.weights[:, inputs].T
            if inputs:
                levels, rises, gaps = _lines(partition, feature, feature in curved)
                intercept[cells], slope[cells], error[cells] = (
                    levels @ weights,
                    rises @ weights,
                    gaps @ np.abs(weights),
                )
                size[cells, 0], size[cells, 1] = np.abs([levels, rises]) @ np.abs(weights).max(axis=1)
        return cls(model, partition, intercept, slope, error, size, curved, edges or {})

    @np.errstate(over="ignore")
    def refined(self, cells: np.ndarray) -> "Terms":
        """The same, with some cells cut finer: evenly, and by orders of magnitude."""
        partition, edges = self.partition, dict(self.edges)
        owners = partition.columns[np.searchsorted(partition.start, cells, "right") - 1]
        for column in np.unique(owners).tolist():
            first, last = partition.first[cells[owners == column]], partition.last[cells[owners == column]]
            inner = np.linspace(first, last, 9)[1:-1]
            wide = last - first > 4 * np.minimum(np.abs(first), np.abs(last))
            edges[column] = np.concatenate([edges[column], inner.ravel(), spread_floats(first[wide], last[wide], 32)])
        return Terms.of(self.model, partition.limits, partition.accepts, edges)

    def lines(self, plus: int, minus: int, hopeful: bool) -> Lines:
        """The difference of two sums, at its lowest within the chords' errors or else at its highest."""
        intercept, slope, error = (np.pad(each, [(0, 0), (0, 1)]) for each in (self.intercept, self.slope, self.error))
        doubt = (error[:, plus] + error[:, minus]) * (-1 if hopeful else 1)
        return Lines(intercept[:, plus] - intercept[:, minus], slope[:, plus] - slope[:, minus], doubt)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """By row, curved feature and sum: the true term less its chord."""
        partition = self.partition
        residuals = np.zeros((len(values), len(self.curved), len(self.model.start)))
        for k, feature in enumerate(self.curved):
            own, inputs = values[:, feature], partition.inputs[feature]
            trace, cell = Trace(own), partition.locate(feature, own)
            true = np.column_stack([trace[self.model.inputs[i]] for i in inputs]) @ self.model.weights[:, inputs].T
            residuals[:, k] = true - self.intercept[cell] - self.slope[cell] * np.nan_to_num(own)[:, None]
        return residuals

    @cached_property
    def precision(self) -> float:
        """The most by which rounding can change a sum, as a share of its terms' magnitudes."""
        steps = (step for signal in self.model.inputs for step in signal.steps if isinstance(step, Monotone))
        inputs = max((np.finfo(step.dtype).eps for step in steps), default=0)
        return float(np.finfo(self.model.dtype).eps * (len(self.model.inputs) / 2 + 2) + 4 * inputs + 1e-12)

    def sums(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self.partition.values(numbers)
        sums, sizes = add_lines(
            self.partition.cells(self.partition.limits), self.intercept, self.slope, self.size, values
        )
        sums += self.model.start + self.residuals(values).sum(axis=1)
        return sums, self.precision * (sizes + np.abs(self.model.start).max() + np.abs(sums).max(axis=1))


def _is_numeric(partition: Partition, feature: int) -> bool:
    return partition.columns[feature] not in partition.limits.table.levels


def _lines(partition: Partition, feature: int, curved: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By cell and input: the intercept, the slope and the error."""
    trace, cells = partition.traces[feature], slice(*partition.start[feature : feature + 2])
    signals, refused = [partition.form.inputs[i] for i in partition.inputs[feature]], partition.refused[cells, None]
    # A curve is cut where it reaches this size, and counts as level from there on.
    largest = np.where([curved and signal.is_curved for signal in signals], partition.form.largest, np.inf)

    def outputs(of: Trace) -> np.ndarray:
        columns = np.column_stack([of.numbers(signal) for signal in signals])
        return np.where(refused, 0, np.clip(np.nan_to_num(columns), -largest, largest))

    levels = outputs(trace)
    if not _is_numeric(partition, feature):
        return levels, np.zeros_like(levels), np.zeros_like(levels)
    slopes, at = (np.column_stack([trace.slope(signal) for signal in signals]), np.nan_to_num(trace.values)[:, None])
    errors, bends = np.zeros_like(levels), np.isnan(slopes)
    if curved:
        first, last = np.nan_to_num(partition.first[cells]), np.nan_to_num(partition.last[cells])
        low, middle, high = (outputs(Trace(x)) for x in (first, first / 2 + last / 2, last))
        bends &= ~np.isnan(partition.first[cells])[:, None]
        # Anchoring at the end nearer to zero keeps the intercept from losing its digits.
        nearer = (np.abs(first) <= np.abs(last))[:, None]
        levels, at = (
            np.where(bends, np.where(nearer, low, high), levels),
            np.where(bends, np.where(nearer.T, first, last).T, at),
        )
        slopes = np.where(bends, (high - low) / np.where(last > first, last - first, 1)[:, None], slopes)
        # A convex or concave curve is never further from its chord than twice its distance at the middle.
        errors = np.where(bends, np.abs(2 * middle - low - high), 0)
        noise = np.column_stack([_curve_rounding(signal, first, last) for signal in signals])
        errors += np.where(bends & ~refused & (last > first)[:, None], np.minimum(noise, largest), 0)
    slopes = np.where(refused, 0, np.nan_to_num(slopes))
    return levels - slopes * at, slopes, errors


@np.errstate(all="ignore")
def _curve_rounding(signal: Signal, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """By cell: what rounding in a curve can add to a signal beyond its own precision, once a scaler has centred it."""
    gain, curve = 1.0, signal
    while curve.parent is not None and curve.parent.is_curved:
        gain, curve = gain * abs(getattr(curve.step, "gradient", 1.0)), curve.parent
    if curve is signal or not isinstance(curve.step, Monotone):
        return np.zeros(len(first))
    ends = Trace(np.append(first, last))
    lost = gain * np.abs(ends.numbers(curve)) - _CANCELLATION * (np.abs(ends.numbers(signal)) + 1)
    return _CURVE_ULPS * np.finfo(curve.step.dtype).eps * np.nan_to_num(lost).clip(0).reshape(2, -1).max(axis=0)
