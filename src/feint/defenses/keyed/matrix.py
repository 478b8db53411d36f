"""The model matrix: a secret choice among learners."""

from typing import Any, ClassVar

import numpy as np

from feint.core.cards import Card, defense_card
from feint.core.draws import Draws
from feint.core.errors import FeintError, suggestion
from feint.core.game import solve_game
from feint.defenses.keyed.base import Keyed
from feint.defenses.keyed.rehearsal import Rehearsal
from feint.defenses.keyed.training import listed, share, train
from feint.models.private_parts import refuse_private

_MIXES = ("maximin", "uniform")


class ModelMatrix(Keyed):
    """Trains one of several learners, drawn by the key. List only learners that you would be glad to serve.

    An automatic choice needs `positive`, so it fails the one of scikit-learn's estimator checks that renames the
    classes. With a fixed mix it passes them all.

    Args:
        estimators: The learners, as a list or a dict by name.
        key: The secret.
        mix: Their chances: "uniform", a weight for each, or "maximin". That plays each against a replica of each on
            a third of the training rows, and takes the mix whose worst mean AFR-AUC (match="fpr") is highest.
        rows: The share of the rows to learn from.
        repeats: How many defenders and replicas of each learner "maximin" trains.
        positive: The malicious label. It defaults to 1 for 0/1, -1/+1 and boolean labels.
        random_state: A public number. Another gives other choices under the same key.

    Attributes:
        estimator_: The fitted learner.
        mix_: The chances that it was drawn by.
        game_: With "maximin", the matrix as `feint.solve_game` solved it.
    """

    card: ClassVar[Card] = defense_card(
        "model-matrix",
        "Draws the learner in secret, from a uniform or maximin mix",
        "none",
        "Bergadano, Gupta and Crispo (2025)",
        "recipe",
        "key",
    )

    def __init__(
        self,
        estimators: Any,
        *,
        key: Any = None,
        mix: Any = "maximin",
        rows: float = 1.0,
        repeats: int = 5,
        positive: Any = None,
        random_state: int | None = None,
    ) -> None:
        self.estimators, self.key, self.mix, self.rows = estimators, key, mix, rows
        self.repeats, self.positive, self.random_state = repeats, positive, random_state

    def _learners(self) -> list[Any]:
        return listed(self.estimators)

    def _fit(self, X: Any, y: np.ndarray, draws: Draws, fit_params: dict[str, Any]) -> Any:
        learners, rows, game = self._learners(), share("rows", self.rows), None
        if not isinstance(self.mix, str):
            weights = _weights(self.mix, len(learners))
        elif self.mix == "uniform":
            weights = np.ones(len(learners))
        elif self.mix == "maximin":
            refuse_private(learners, "mix='maximin' is chosen by scores on the rows", "Give mix='uniform', or weights.")
            rehearsal = Rehearsal.within(X, y, fit_params, self.positive, self.repeats, draws.of("rehearsal"))
            game = solve_game(rehearsal.matrix(self.estimators, rows))
            weights = game.defender_mix
        else:
            raise FeintError(f"Unknown mix {self.mix!r}. {suggestion(self.mix, _MIXES)}")
        self.mix_, self.game_ = weights / weights.sum(), game
        return train(learners[draws.of("learner").weighted(weights)], X, y, draws.of("model"), fit_params, rows)


def _weights(mix: Any, count: int) -> np.ndarray:
    try:
        weights = np.array(mix, dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (count,) or not (weights >= 0).all() or not 0 < weights.sum() < np.inf:
        raise FeintError(f"mix must be 'maximin', 'uniform', or {count} weights that are not negative, and not all 0.")
    return weights
