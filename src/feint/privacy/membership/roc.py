"""How well scores tell members from non-members, with intervals that allow for the threshold being estimated too."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import binom, hypergeom, mannwhitneyu

from feint.core.errors import DataError
from feint.core.metrics import share_interval
from feint.core.validation import proper_share
from feint.report.wording import percent

_Z = 1.959963984540054


@dataclass(frozen=True, eq=False)
class Roc:
    members: np.ndarray  # their scores
    others: np.ndarray

    @cached_property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """False and true positives, as counts, at each distinct threshold."""
        cuts = np.unique(np.concatenate([self.members, self.others]))[::-1]
        false, true = (np.append(0, _reaching(side, cuts)) for side in (self.others, self.members))
        return false, true

    def can_measure(self, fpr: float) -> bool:
        return len(self.members) > 0 and fpr * len(self.others) >= 1 - 1e-9

    def tpr(self, fpr: float) -> float:
        if not self.can_measure(proper_share("fpr", fpr)):
            raise DataError(too_few(fpr, len(self.others)))
        return self.found_at(fpr)

    def found_at(self, fpr: float) -> float:
        """With too few non-members for the rate, this is about the share of members that outscore them all."""
        return self._found(fpr * len(self.others))

    def tpr_interval(self, fpr: float) -> tuple[float, float]:
        """The errors from the members and from the threshold are added in squares."""
        rate, others = self.found_at(fpr), len(self.others)
        fewest, most = binom.interval(0.95, others, fpr)
        by_threshold = (self._found(fewest - 1) if fewest else 0.0, self._found(most))
        low, high = (
            math.hypot(one - rate, other - rate)
            for one, other in zip(share_interval(rate, len(self.members)), by_threshold, strict=True)
        )
        return max(rate - low, 0.0), min(rate + high, 1.0)

    @cached_property
    def _placings(self) -> tuple[np.ndarray, np.ndarray]:
        """By member, the share of non-members that it beats; and by non-member, of members that beat it."""
        return _beaten(self.others, self.members), 1 - _beaten(self.members, self.others)

    @property
    def auc(self) -> float:
        return float(self._placings[0].mean())

    @property
    def auc_interval(self) -> tuple[float, float]:
        """DeLong's, and no narrower than that of a share of the smaller side when the scores part fully."""
        reach = _Z * math.sqrt(sum(side.var() / max(len(side) - 1, 1) for side in self._placings))
        if reach == 0 and self.auc != 0.5:
            return share_interval(self.auc, min(len(self.members), len(self.others)))
        return max(self.auc - reach, 0.0), min(self.auc + reach, 1.0)

    def surprise(self, rates: tuple[float, ...]) -> float:
        """The p-value that the scores know nothing, from the whole curve and from each of these rates."""
        tied = len(self.points[0]) == 2
        chances = [1.0 if tied else mannwhitneyu(self.members, self.others, alternative="greater").pvalue]
        for rate in filter(self.can_measure, rates):
            at = np.searchsorted(self.points[0], rate * len(self.others), "right") - 1
            false, true = (counts[at] for counts in self.points)
            chances.append(
                hypergeom.sf(true - 1, len(self.members) + len(self.others), len(self.members), true + false)
            )
        return min(len(chances) * float(min(chances)), 1.0)

    def false_positive_rates(self, scores: np.ndarray) -> np.ndarray:
        """What it takes to flag rows of these scores."""
        return _reaching(self.others, scores) / len(self.others)

    def curve(self, points: int = 80) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates, evenly spaced on a logarithmic axis."""
        false = np.unique(np.geomspace(1, len(self.others), points).round())
        return false / len(self.others), np.array([self._found(count) for count in false])

    def _found(self, false: float) -> float:
        """Tied scores are split at random, so that no order of the rows can pass for knowledge."""
        falses, trues = self.points
        at = np.searchsorted(falses, false + 1e-9, "right") - 1
        return float(np.interp(false, falses[at : at + 2], trues[at : at + 2])) / len(self.members)


def too_few(fpr: float, others: int) -> str:
    return (
        f"A false-positive rate of {percent(fpr)} cannot be measured on {others:,} distinct non-members. Give at least "
        f"{math.ceil(1 / fpr - 1e-9):,}, and better {math.ceil(10 / fpr - 1e-9):,}, or ask for a higher rate."
    )


def _reaching(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return len(scores) - np.searchsorted(np.sort(scores), cuts)


def _beaten(scores: np.ndarray, by: np.ndarray) -> np.ndarray:
    ordered = np.sort(scores)
    return (np.searchsorted(ordered, by) + np.searchsorted(ordered, by, "right")) / (2 * len(scores))
