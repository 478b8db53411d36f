"""One face for a user's model: its classes, its inputs, its answers and, where it can be read, its form."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from feint.core.containers import take_rows
from feint.core.errors import (
    DataError,
    FeintError,
    ModelError,
    PredictionError,
    UnsupportedError,
    first_line,
    listing,
    suggestion,
)
from feint.core.labels import default_positive
from feint.core.table import Table
from feint.models.forms import Form
from feint.models.signals import Signal
from feint.models.suspects import suspects

if TYPE_CHECKING:
    from feint.models.encoding import Differentiable

_VALUES_AT_ONCE, _FEWEST_AT_ONCE = 10_000_000, 100_000


class Detector:
    """Answers always come from the user's own object, which is never modified."""

    def __init__(self, model: Any, classes: Sequence[Any], width: int | None, names: Sequence[str] | None) -> None:
        self.model = model
        self.classes = np.asarray(classes).tolist()
        self.width = width
        self.names = None if names is None else list(names)
        self.gives_probabilities = hasattr(model, "predict_proba")
        self.gives_scores = self.gives_probabilities or hasattr(model, "decision_function")
        self.rows_asked = 0
        self.export: Callable[[Any], Any] = lambda rows: rows  # to the user's own container
        self.row_shape: tuple[int, ...] = ()  # of the user's rows, if each has several axes, as an image does
        self.wavers = False  # whether it is known to answer the same row in different ways
        self.masks: tuple[str, ...] = ()  # functions without a gradient, that its gradients pass straight through
        if len(self.classes) < 2:
            raise ModelError(f"This {self.name} knows only one class. Train it on malicious and benign rows.")

    @property
    def name(self) -> str:
        name, library = type(self.model).__name__, type(self.model).__module__.partition(".")[0]
        return f"{library} {name}" if name == "Booster" else name

    @property
    def default_positive(self) -> Any:
        return default_positive(self.classes)

    def introduce(self, X: Any, positive: Any, benign: Any, labels: Sequence[Any], thresholded: bool | None) -> None:
        """Show it the rows and the user's labels, in case it has no other way to know its classes."""

    def admit(self, labels: Sequence[Any]) -> None:
        """Tell it of classes that the user named, in case its own list of them may be incomplete."""

    def reseed(self, seed: int) -> None:
        """Fix the model's own random choices, if Feint can."""

    def borrowed(self) -> AbstractContextManager[None]:
        """Readies the model for many calls, and then leaves it as it was found."""
        return nullcontext()

    def gradients(self, table: Table) -> "Differentiable | None":
        """Its library's own gradients, if it has any. Other models get theirs from their form."""
        return None

    def check_threshold(self, threshold: float) -> None:
        """Raises a `FeintError` if its answers so far show that a threshold has no meaning for it."""

    @property
    def decides_by_scores(self) -> bool:
        """Whether `decisions_from` is known to be the model's own rule. Otherwise the model must be asked."""
        return False

    def decisions_from(self, scores: np.ndarray) -> np.ndarray:
        """What `decisions` would be, without asking again, if it `decides_by_scores`."""
        return scores.argmax(axis=1)

    def decisions(self, X: Any) -> np.ndarray:
        """Each row's predicted class, as a position in `classes`."""
        return self._ask(self._decisions, X, ()).astype(np.int64)

    def scores(self, X: Any) -> np.ndarray:
        """Each class's probability or, for a model without them, its score."""
        if not self.gives_scores:
            raise ModelError(f"This {self.name} gives decisions but no scores. Drop the threshold, or pass its scores.")
        return self._ask(self._scores, X, (len(self.classes),))

    def raw(self, X: Any) -> np.ndarray:
        """The sums of its form: a boosted model's margins, a forest's probabilities."""
        return self._ask(self._raw, X, (-1,))

    def read(self, table: Table, signals: Sequence[Signal] | None = None) -> Form:
        """The model's form, as it acts on rows in this table's container and dtypes.

        `signals` says where the table's columns come from, if they are not the user's own.
        """
        positions = self.positions(table.source)
        return self._read(table, [Signal(j) if signals is None else signals[j] for j in positions])

    def last_stage(self, X: Any) -> tuple["Detector", Any]:
        """The model after any preprocessing, and the rows as it gets them."""
        return self, X

    def category_inputs(self) -> list[int]:
        """The inputs that the model expects as pandas categories."""
        return []

    def known_categories(self) -> dict[int, list[Any]]:
        """By input: the categories that the model knows by value."""
        return {}

    def spelling(self, column: Any) -> str:
        """The name that the library would store for a column."""
        return str(column)

    def positions(self, X: Any) -> list[int]:
        """Where each of the model's inputs is among the columns: by name if both have names."""
        if self.names is None or not isinstance(X, pd.DataFrame) or self._is_unnamed(X):
            if self.width not in (None, X.shape[1]):
                raise DataError(
                    f"The model takes {self.width} columns, but the data has {X.shape[1]}. Give exactly those "
                    "that it was trained on, in the same order (on the command line, leave others out with --ignore)."
                )
            return list(range(X.shape[1]))
        places = {self.spelling(column): j for j, column in enumerate(X.columns.tolist())}
        if absent := [name for name in self.names if name not in places]:
            spare = sorted(set(places) - set(self.names))
            hint = f" {suggestion(absent[0], spare)}" if spare else ""
            raise DataError(
                f"The model needs columns that the data lacks: {listing(absent)}. Add or rename them.{hint}"
            )
        return [places[name] for name in self.names]

    def _read(self, table: Table, inputs: list[Signal]) -> Form:
        raise UnsupportedError(f"Feint cannot read {self.name}: it is no tree ensemble, linear model or network.")

    def _handed(self, inputs: Any) -> Any:
        """The inputs in the container that the model is called with."""
        return inputs

    def _raw(self, inputs: Any) -> np.ndarray:
        return self.model.decision_function(self._handed(inputs))

    def _scores(self, inputs: Any) -> np.ndarray:
        if self.gives_probabilities:
            return self.model.predict_proba(self._handed(inputs))
        return both_sides(np.asarray(self.model.decision_function(self._handed(inputs))))

    def _decisions(self, inputs: Any) -> np.ndarray:
        return self._places(self.model.predict(self._handed(inputs)))

    def _places(self, labels: Any) -> np.ndarray:
        labels = np.ravel(labels)
        places = pd.Index(self.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
        if (places < 0).any():
            raise ModelError(f"This {self.name} predicted {labels[places < 0][0]!r}, which is none of its classes.")
        return places

    def _is_unnamed(self, X: pd.DataFrame) -> bool:
        return X.columns.dtype.kind in "iu" and str(X.columns[0] if X.shape[1] else "") not in (self.names or ())

    def inputs(self, X: Any) -> Any:
        positions = self.positions(X)
        if not isinstance(X, pd.DataFrame):
            return X
        inputs = X if positions == list(range(X.shape[1])) else X.iloc[:, positions]
        return inputs.set_axis(self.names, axis=1) if self.names and self._is_unnamed(X) else inputs

    @contextmanager
    def explaining_errors(self, inputs: Any) -> Iterator[None]:
        try:
            yield
        except UnsupportedError:
            raise
        except ModelError as error:
            raise PredictionError(*error.args) from error.__cause__
        except FeintError:
            raise
        except Exception as error:  # the user's model may raise anything
            raise PredictionError(
                f"{self.name} raised {type(error).__name__} {self._explanation(error, inputs)}"
            ) from error

    def _explanation(self, error: Exception, inputs: Any) -> str:
        reason = first_line(error, "no reason given")[:300]
        advice = "Give the columns the types and values that it was trained on."
        return f"on these rows: {reason}.{suspects(inputs)} {advice}"

    def _ask(self, question: Callable[[Any], np.ndarray], X: Any, shape: tuple[int, ...]) -> np.ndarray:
        inputs = self.inputs(X)
        rows = inputs.shape[0]
        if rows == 0:
            return np.empty((0, *np.abs(shape).astype(int)))
        if rows > (most := max(_VALUES_AT_ONCE // max(inputs.shape[1], 1), _FEWEST_AT_ONCE)):
            # Each library makes its own copies of the rows.
            parts = (take_rows(X, np.arange(start, min(start + most, rows))) for start in range(0, rows, most))
            return np.concatenate([self._ask(question, part, shape) for part in parts])
        self.rows_asked += rows
        with self.explaining_errors(inputs):
            answers = np.asarray(question(inputs), dtype=np.float64)
        if shape == (-1,):
            return answers.reshape(rows, -1)
        if answers.shape != (rows, *shape):
            raise PredictionError(
                f"{self.name} answered {rows} rows in the shape {answers.shape}, not {(rows, *shape)}."
            )
        if (is_nan := np.isnan(answers).reshape(rows, -1).any(axis=1)).any():
            where = suspects(inputs[is_nan] if isinstance(inputs, pd.DataFrame) else inputs)
            raise PredictionError(f"{self.name} returned NaN for {is_nan.sum()} rows.{where}")
        return answers


def both_sides(scores: np.ndarray, total: float = 0) -> np.ndarray:
    """Two columns from a single one that scores the second class. Several columns stay as they are."""
    if scores.ndim == 2 and scores.shape[1] > 1:
        return scores
    return np.column_stack([total - scores.ravel(), scores.ravel()])


def unfitted(model: Any) -> ModelError:
    return ModelError(f"This {type(model).__name__} is not fitted. Train it first, and pass the trained model.")


def not_a_classifier(model: Any, what: str) -> ModelError:
    return ModelError(
        f"This {type(model).__name__} {what}, and Feint attacks models with one label or score per row. Pass one, "
        "or a function that returns the score that matters, with a threshold."
    )
