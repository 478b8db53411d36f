"""Feint's own keyed classifiers."""

from dataclasses import dataclass, replace
from typing import Any

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.detector import Detector
from feint.models.estimator import Estimator
from feint.models.forms import Form
from feint.models.links import Boundary, Link
from feint.models.wrappers import Wrapper


def reader(model: Any) -> Detector:
    return Fixed(model) if model.is_fixed else Randomized(model)


class Fixed(Wrapper):
    """Its choices were all made in training, so whoever holds it faces the plain model inside."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        trained_on = self.names
        self._hold(model.estimator_)
        # The model inside may need only the columns that were drawn. Replicas and draws by row need them all.
        self._narrows = len(self.names or ()) < len(trained_on or ())
        if self._narrows:
            self.width, self.names = model.n_features_in_, trained_on

    def positions(self, X: Any) -> list[int]:
        return Estimator.positions(self, X) if self._narrows else self.inner.positions(X)

    def inputs(self, X: Any) -> Any:
        return Estimator.inputs(self, X) if self._narrows else self.inner.inputs(X)

    def known_categories(self) -> dict[int, list[Any]]:
        known, own, inner = self.inner.known_categories(), self.names or [], self.inner.names or []
        return {own.index(inner[j]): each for j, each in known.items()} if self._narrows else known

    def read(self, table: Table, signals: Any = None) -> Form:
        form = super().read(table, signals)
        return replace(form, accepts_missing=False) if self.model._refuses_blanks else form

    def _link(self, form: Form) -> Link:
        hides_probabilities = self.gives_scores and self.inner.gives_probabilities and not self.gives_probabilities
        return _WithoutThresholds(form.link) if hides_probabilities else form.link


@dataclass(frozen=True)
class _WithoutThresholds:
    """The link inside would take a threshold for a probability."""

    link: Link

    def beats(self, winner: int, losers: list[int]) -> Boundary:
        return self.link.beats(winner, losers)

    def below(self, flagged: int, threshold: float) -> list[Boundary]:
        raise UnsupportedError(
            "Only some of the keyed model's learners give probabilities, so its scores are not those of the one "
            "drawn. For a proof at a threshold, pass its estimator_."
        )


class Randomized(Fixed):
    """It makes a choice for each prediction."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.wavers = model.draw == "call"
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self.model = self.model.repeatable(seed)

    @property
    def decides_by_scores(self) -> bool:
        return True  # a second question would get another draw

    def decisions_from(self, scores: Any) -> Any:
        return scores.argmax(axis=1)

    def read(self, table: Table, signals: Any = None) -> Form:
        raise UnsupportedError(
            f"This {self.name} makes a random choice for each prediction. For proofs of the model without that, "
            "pass its estimator_."
        )
