"""Randomized smoothing (Cohen, Rosenfeld and Kolter, 2019)."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, ndtri

from feint.core.cards import Card, defense_card
from feint.core.errors import FeintError, ThreatError
from feint.core.labels import positive_among
from feint.core.limits import Limits
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.validation import number, whole_number
from feint.defenses.certificates import Certificates
from feint.evasion.goal import Goal
from feint.models.detector import Detector
from feint.models.function import OTHER
from feint.models.noise import count_votes, noisy_columns, spreads
from feint.models.recognise import meet

_SELECTION = 100  # draws that choose the class to certify. Counting them too would bias its share.


class _Plain(NamedTuple):
    detector: Detector

    def classes_given(self, X: Any) -> np.ndarray:
        return self.detector.decisions(X)


@dataclass(frozen=True, eq=False)
class Smoothed:
    """The class that a model most often gives a row under Gaussian noise. `feint.smooth` makes one."""

    model: Any
    sigma: float
    threat: Threat
    positive: Any
    threshold: float | None
    samples: int
    alpha: float
    seed: int | None

    card: ClassVar[Card] = defense_card(
        "smoothing",
        "Votes under noise, and certifies a radius with high probability",
        "model",
        "Cohen, Rosenfeld and Kolter (2019)",
    )

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, or None where the vote is too close to call with an error under `alpha`."""
        _, classes, (votes,) = self._votes(X, self.samples)
        second, first = np.sort(votes, axis=1)[:, -2:].T
        predictions = classes[votes.argmax(axis=1)]
        predictions[(2 * betainc(first, second + 1, 0.5) > self.alpha) | (predictions == OTHER)] = None
        return predictions

    def certify(self, X: Any, samples: int = 100_000) -> Certificates:
        """For each row, a cost under which no change alters the smoothed class, with probability 1 - `alpha`."""
        limits, classes, (trial, votes) = self._votes(X, _SELECTION, whole_number("samples", samples, least=1))
        chosen = trial.argmax(axis=1)
        # A function's labels that it never gave a row without noise are counted as one, which is no class.
        count = votes[np.arange(len(votes)), chosen] * (classes[chosen] != OTHER)
        share = np.where(count > 0, betaincinv(np.maximum(count, 1), samples - count + 1, self.alpha), 0.0)
        abstains, radius = share <= 0.5, self.sigma * ndtri(np.maximum(share, 0.5))
        radius /= np.sqrt(noisy_columns(limits).sum()) if self.threat.norm == "linf" else 1
        # Noise hides no switch of category, and no blank.
        jumps = np.append(limits.weight[limits.switches & (limits.rises | limits.falls)], limits.missing_cost)
        fills = np.where(limits.fillable(limits.table.numbers), limits.fill_cost, np.inf).min(axis=1)
        columns = {
            "prediction": pd.Series(
                np.array([*classes, None], object)[np.where(abstains, -1, chosen)], limits.table.index, object
            ),
            "abstains": abstains,
            "share_lower": share,
            "probable_radius": np.minimum(radius, np.minimum(fills, jumps.min())),
        }
        return Certificates(pd.DataFrame(columns, limits.table.index), self.threat.norm, self.alpha, samples)

    def voter(self, detector: Detector, X: Any) -> Goal | _Plain:
        """What decides each noisy row."""
        if self.threshold is None:
            detector.introduce(X, None, None, [], False)
            return _Plain(detector)
        positive_among(detector.classes, self.positive)  # the goal's own refusal would offer benign=
        goal = Goal.of(detector, X, None, self.positive, None, self.threshold)
        if len(detector.classes) > 2:
            raise FeintError("With more than two classes, leave the threshold out: each draw votes for one class.")
        return goal

    def _votes(self, X: Any, *samples: int) -> tuple[Limits, np.ndarray, list[np.ndarray]]:
        (detector, source), random = meet(self.model, X), np.random.default_rng(self.seed)
        voter, table = self.voter(detector, source), Table.of(source)
        limits, spread = spreads(self.threat, table, self.sigma)
        detector.reseed(int(random.integers(2**31)))
        votes = [count_votes(voter, table, spread, count, random) for count in samples]
        return limits, np.array(detector.classes, dtype=object), votes


def smooth(
    model: Any,
    sigma: float,
    threat: Threat | None = None,
    *,
    positive: Any = None,
    threshold: float | None = None,
    samples: int = 1000,
    alpha: float = 0.001,
    seed: int | None = None,
) -> Smoothed:
    """Wrap any model, so that it predicts by a vote under noise, abstains when unsure, and can certify rows.

    Args:
        model: Your fitted model. It should have been trained with the same noise.
        sigma: The noise's standard deviation, as a cost under the threat.
        threat: Sets each column's unit of noise, and the norm of the radii. Fixed columns get none. The default is
            plain l2 in the columns' own units.
        positive: With `threshold`, the class that it is about.
        threshold: A draw is flagged when that class's probability is at least this, not by `predict`.
        samples: Draws of noise for each prediction.
        alpha: The most probability with which a prediction or a certificate is wrong.
        seed: Fixes the noise, for a repeatable study. Leave it out in service: the guarantee needs noise that the
            attacker cannot foresee.
    """
    threat = Threat("l2") if threat is None else threat
    if not isinstance(threat, Threat) or threat.norm == "l0":
        raise ThreatError("Smoothing needs a feint.Threat whose norm is l1, l2 or linf.")
    if not 0 < number("alpha", alpha, error=FeintError) < 0.5:
        raise FeintError(f"alpha is a small probability of error, so it must be between 0 and 0.5, not {alpha}.")
    if positive is not None and threshold is None:
        raise FeintError("positive only says which class the threshold is about. Give both, or neither.")
    sigma, samples = number("sigma", sigma, above=0, error=FeintError), whole_number("samples", samples, least=1)
    seed = None if seed is None else whole_number("seed", seed, least=0)
    return Smoothed(model, sigma, threat, positive, threshold, samples, alpha, seed)
