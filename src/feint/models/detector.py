"""One face for a user's model: its classes, its inputs, its answers and its trees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, ModelError, UnsupportedError, listing, suggestion
from feint.core.table import Table
from feint.models.trees import TreeEnsemble


class Detector(ABC):
    """Answers always come from the user's own object, which is never modified."""

    gives_probabilities = True

    def __init__(self, model: Any, classes: Sequence[Any], width: int, names: Sequence[str] | None) -> None:
        self.model = model
        self.classes = np.asarray(classes).tolist()
        self.width = width
        self.names = None if names is None else list(names)
        if len(self.classes) != 2:
            raise multiclass(model, len(self.classes))

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @abstractmethod
    def trees(self, table: Table) -> TreeEnsemble:
        """The model's trees, as they act on rows in this table's container and dtypes."""

    @abstractmethod
    def _raw(self, inputs: Any) -> np.ndarray: ...

    def _probabilities(self, inputs: Any) -> np.ndarray:
        return self.model.predict_proba(inputs)

    def _decisions(self, inputs: Any) -> np.ndarray:
        return self.model.predict(inputs) == self.classes[1]

    def raw(self, X: Any) -> np.ndarray:
        """The sums of the leaves: a boosted model's margin, a forest's probabilities."""
        return self._ask(self._raw, X, ())

    def probabilities(self, X: Any) -> np.ndarray:
        return self._ask(self._probabilities, X, (2,))

    def decisions(self, X: Any) -> np.ndarray:
        """Each row's predicted class, as a position in `classes`."""
        return self._ask(self._decisions, X, ()).astype(np.int64)

    def category_inputs(self) -> list[int]:
        """The inputs that the model expects as pandas categories."""
        return []

    def _spelling(self, column: Any) -> str:
        """The name that the library would store for a column."""
        return str(column)

    def positions(self, X: Any) -> list[int]:
        """Where each of the model's inputs is among the columns: by name if both have names."""
        if self.names is None or not isinstance(X, pd.DataFrame) or self._is_unnamed(X):
            if X.shape[1] != self.width:
                raise DataError(
                    f"The model takes {self.width} columns, but the data has {X.shape[1]}. "
                    "Give exactly the columns that it was trained on, in the same order."
                )
            return list(range(self.width))
        places = {self._spelling(column): j for j, column in enumerate(X.columns.tolist())}
        if absent := [name for name in self.names if name not in places]:
            spare = [name for name in places if name not in self.names]
            hint = f" {suggestion(absent[0], spare)}" if spare else ""
            raise DataError(
                f"The model needs columns that the data lacks: {listing(absent)}. Add or rename them.{hint}"
            )
        return [places[name] for name in self.names]

    def _is_unnamed(self, X: pd.DataFrame) -> bool:
        return X.columns.dtype.kind in "iu" and str(X.columns[0] if X.shape[1] else "") not in (
            self.names or ()
        )

    def _inputs(self, X: Any) -> Any:
        positions = self.positions(X)
        if not isinstance(X, pd.DataFrame):
            return X
        inputs = X if positions == list(range(X.shape[1])) else X.iloc[:, positions]
        return inputs.set_axis(self.names, axis=1) if self.names and self._is_unnamed(X) else inputs

    def _ask(self, question: Callable[[Any], np.ndarray], X: Any, shape: tuple[int, ...]) -> np.ndarray:
        inputs = self._inputs(X)
        if len(inputs) == 0:
            return np.empty((0, *shape))
        try:
            return np.asarray(question(inputs), dtype=np.float64)
        except (ValueError, TypeError) as error:
            reason = str(error).strip().splitlines()[0].rstrip(".")
            raise DataError(
                f"{self.name} refuses these rows: {reason}.{_suspects(inputs)} "
                "Give the columns the types and values that the model was trained on."
            ) from error


def _suspects(inputs: Any) -> str:
    table = Table.of(inputs)
    oddities = {
        "text or categories": [j in table.levels for j in range(len(table.names))],
        "blanks": np.isnan(table.numbers).any(axis=0),
        "infinity": np.isinf(table.numbers).any(axis=0),
    }
    return "".join(
        f" Columns with {kind}: {listing(table.names[j] for j in np.flatnonzero(columns))}."
        for kind, columns in oddities.items()
        if any(columns)
    )


def unfitted(model: Any) -> ModelError:
    return ModelError(
        f"This {type(model).__name__} is not fitted. Train it first, and pass the trained model."
    )


def multiclass(model: Any, count: int) -> UnsupportedError:
    return UnsupportedError(
        f"This {type(model).__name__} has {count} {'class' if count == 1 else 'classes or outputs'}, and Feint "
        "reads two-class detectors with one output. Train it on malicious against benign."
    )
