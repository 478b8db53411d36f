"""Training-set size pinning."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from feint.core.cards import Card, defense_card
from feint.core.draws import Draws
from feint.core.errors import FeintError
from feint.core.validation import number
from feint.defenses.keyed.base import Keyed
from feint.defenses.keyed.rehearsal import SIZES, Rehearsal
from feint.defenses.keyed.training import share, train
from feint.models.private_parts import refuse_private


class PinnedSize(Keyed):
    """Learns from a secret subset of the rows, of the size at which replicas foretell its misses worst.

    An automatic choice needs `positive`, so it fails the one of scikit-learn's estimator checks that renames the
    classes. With a fixed size it passes them all.

    Args:
        estimator: The learner.
        key: The secret.
        size: The share of the rows to learn from. "auto" takes the one with the best AFR-AUC (match="fpr") on a
            third of the training rows, which it holds out for that.
        sizes: The shares that "auto" tries.
        max_loss: The most ROC AUC that "auto" gives up, from the best size's. A poor model is hard to foretell too.
        repeats: How many defenders and replicas it trains at each size.
        positive: The malicious label. It defaults to 1 for 0/1, -1/+1 and boolean labels.
        random_state: A public number. Another gives other choices under the same key.

    Attributes:
        estimator_: The fitted learner.
        size_: The share that it learnt from.
        table_: With "auto", the areas by size.
    """

    card: ClassVar[Card] = defense_card(
        "size-pinning",
        "Learns from a secret subset, of the size that best defeats replicas",
        "none",
        "Bergadano, Gupta and Crispo (2025)",
        "recipe",
        "key",
    )

    def __init__(
        self,
        estimator: Any,
        *,
        key: Any = None,
        size: float | str = "auto",
        sizes: Sequence[float] = SIZES,
        max_loss: float = 0.01,
        repeats: int = 5,
        positive: Any = None,
        random_state: int | None = None,
    ) -> None:
        self.estimator, self.key, self.size, self.sizes, self.max_loss = estimator, key, size, sizes, max_loss
        self.repeats, self.positive, self.random_state = repeats, positive, random_state

    def _fit(self, X: Any, y: np.ndarray, draws: Draws, fit_params: dict[str, Any]) -> Any:
        if not isinstance(self.size, str):
            self.size_, self.table_ = share("size", self.size), None
        elif self.size == "auto":
            refuse_private(self.estimator, "size='auto' is chosen by scores on the rows", "Give size as a share.")
            max_loss = number("max_loss", self.max_loss, least=0, error=FeintError)
            rehearsal = Rehearsal.within(X, y, fit_params, self.positive, self.repeats, draws.of("rehearsal"))
            self.table_ = table = rehearsal.sizes(self.estimator, self.sizes)
            self.size_ = float(table["afr_auc"][table["roc_auc"] >= table["roc_auc"].max() - max_loss].idxmax())
        else:
            raise FeintError(f"size must be a share of the rows or 'auto', not {self.size!r}.")
        return train(self.estimator, X, y, draws.of("model"), fit_params, self.size_)
