"""Model inputs that are affine in several columns, as after PCA, and the straight lines behind other inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from feint.core.errors import UnsupportedError
from feint.models.network import Affine
from feint.models.signals import Fill, Monotone, Signal, Step


class Line(NamedTuple):
    slope: float = 1.0
    intercept: float = 0.0
    size: float = 0.0  # the magnitudes behind the intercept
    rounding: float = 0.0

    def then(self, step: Step) -> "Line | None":
        """The line after one more step, if that keeps it straight."""
        if isinstance(step, Fill) and pd.isna(step.marker):
            return self  # it acts on blanks alone
        if not isinstance(step, Monotone) or not abs(step.gradient) > 0 or np.isfinite(step.flat_outside).any():
            return None
        shift = float(step(np.zeros(1))[0])
        return Line(
            self.slope * step.gradient,
            self.intercept * step.gradient + shift,
            self.size * abs(step.gradient) + abs(shift),
            self.rounding + 4 * float(np.finfo(step.dtype).eps),
        )


def straight_end(signal: Signal) -> tuple[Line, bool]:
    """The line of a signal's last straight steps, and whether those are all of its steps."""
    line, whole = Line(), True
    for step in signal.steps:
        longer = line.then(step)
        line, whole = longer or Line(rounding=line.rounding + _curving(step)), whole and longer is not None
    return line, whole


@dataclass(frozen=True, eq=False)
class Blend:
    """A line through a weighted sum of signals."""

    signals: Sequence[Signal]
    weights: np.ndarray
    line: Line
    maker: str  # the step that mixes the columns

    def then(self, step: Step) -> "Blend":
        if (line := self.line.then(step)) is None:
            raise UnsupportedError(f"Feint follows only affine steps after the pipeline's {self.maker} step.")
        return replace(self, line=line)


Input = Signal | Blend


def first_blend(inputs: Sequence[Input]) -> Blend | None:
    return next((each for each in inputs if isinstance(each, Blend)), None)


def blended(step: Any, signals: Sequence[Input], dtype: Any, weights: Any, centre: Any, scale: Any) -> list[Blend]:
    """The outputs of `(inputs - centre) @ weights.T / scale`."""
    if first_blend(signals):
        raise UnsupportedError(f"The pipeline's {type(step).__name__} step mixes columns that are already mixed.")
    weights = weights.toarray() if sparse.issparse(weights) else weights
    weights, centre = weights.astype(np.float64) / np.reshape(scale, (-1, 1)), np.broadcast_to(centre, len(signals))
    rounding = (len(signals) + 8) * float(np.finfo(dtype).eps)
    return [
        Blend(signals, own, Line(1.0, -own @ centre, np.abs(own) @ np.abs(centre), rounding), type(step).__name__)  # type: ignore[arg-type]
        for own in weights
    ]


def mixing(inputs: Sequence[Input]) -> tuple[list[Signal], Affine]:
    """The signals behind some inputs, and the inputs as functions of those."""
    places: dict[Signal, int] = {}
    columns, weights, lines = [], [], []
    for each in inputs:
        signals, own, line = (each.signals, each.weights, each.line) if isinstance(each, Blend) else ([each], 1, Line())
        columns.append([places.setdefault(signal, len(places)) for signal in signals])
        weights.append(np.atleast_1d(own * line.slope))
        lines.append(line)
    starts = np.cumsum([0, *map(len, columns)])
    matrix = sparse.csr_array((np.concatenate(weights), np.concatenate(columns), starts), (len(inputs), len(places)))
    _, bias, size, rounding = np.array(lines).T
    return list(places), Affine(matrix, bias, rounding, size)


def _curving(step: Step) -> float:
    # Logarithms and powers can differ in their last bits from one call to another.
    return 4 * float(np.finfo(step.dtype).eps) if isinstance(step, Monotone) else 0.0
