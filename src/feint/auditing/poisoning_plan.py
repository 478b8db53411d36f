"""The settings of the audit's section on poisoning, and whether it can run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feint.core.errors import FeintError
from feint.core.validation import check_counts, proper_share
from feint.models.detector import Detector
from feint.models.media import medium_of
from feint.poisoning.learner import why_not_trainable


@dataclass(frozen=True, kw_only=True)
class PoisoningPlan:
    """The settings of an audit's section on poisoning.

    Attributes:
        fractions: The shares of the training rows to poison. The summary is of the one nearest to 5%.
        seeds: How many runs each figure is the mean of.
        retune: Whether the defender sets the threshold again after retraining, to keep the false-positive rate.
        tolerance: The rise that breaks the detector: in the share of malicious rows missed, of benign rows flagged, or
            of the rows that a backdoor or another attack aims at that get through.
        rows: The most training rows that are learnt from. More are sampled down to this.
    """

    fractions: Sequence[float] = (0.01, 0.02, 0.05, 0.1)
    seeds: int = 3
    retune: bool = False
    tolerance: float = 0.05
    rows: int = 12_000

    def __post_init__(self) -> None:
        if not isinstance(self.fractions, list | tuple) or not self.fractions:
            raise FeintError(f"fractions must list shares, such as [0.01, 0.05], not {self.fractions!r}.")
        object.__setattr__(
            self, "fractions", tuple(sorted({proper_share("fraction", each) for each in self.fractions}))
        )
        if not isinstance(self.retune, bool):
            raise FeintError(f"retune must be True or False, not {self.retune!r}.")
        proper_share("tolerance", self.tolerance)
        check_counts(self, "seeds", "rows")


def poisoning_obstacle(detector: Detector, train: Any, is_text: bool) -> str | None:
    if is_text:
        return "For a filter of text, use feint.poison, which has the dictionary and focused attacks."
    if medium_of(detector.model):
        return "This detector has poisoning attacks of its own. Run them with feint.poison."
    if getattr(detector, "needs_threshold", False):
        return "The model gives a score and no class. To poison a regressor, use feint.poison."
    return refit_obstacle(detector, train)


def refit_obstacle(detector: Detector, train: Any) -> str | None:
    if train is None:
        return "It needs the training data. Give it with train= (--train)."
    return why_not_trainable(detector.model)
