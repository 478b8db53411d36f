"""Dalvi, Domingos, Mausam, Sanghai and Verma's adversary-aware naive Bayes."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import BernoulliNB

from feint.core.cards import defense_card
from feint.core.errors import DataError, FeintError
from feint.core.threat import Threat
from feint.core.validation import number, whole_number
from feint.games.anticipating.base import Anticipating, in_container_of
from feint.games.anticipating.camouflage import cheapest_flips, log_arrivals
from feint.games.anticipating.prices import FlipPrices

_BATCH = 2_000_000  # entries made dense at a time


class AdversaryAwareNB(Anticipating):
    """Naive Bayes that expects the cheapest camouflage against plain naive Bayes, and asks where a row came from.

    A column is present if it is above 0. The attacker flips columns of a flagged row, if that gets it past `naive_` for
    less than passing is worth. It is one step of anticipation, not an equilibrium: the attacker does not know of it.

    Args:
        threat: For columns of 0 and 1: which may flip, which way, at what cost, and within what budget. With None,
            every flip costs 1.
        utility: The defender's, laid out as a confusion matrix: ((benign passed, benign flagged), (malicious passed,
            malicious flagged)).
        attacker_utility: Of a malicious row: (passed, flagged), in the threat's costs.
        adapting: The share of malicious rows whose sender replies. The paper's is 1, which passes any flagged row that
            could have been camouflaged, on the ground that no attacker would have sent it.
        alpha: The smoothing of counts.
        positive: The malicious label. It has a default for 0/1, -1/+1 and booleans.
        max_work: Steps for each row, in summing over its origins. A sum that is cut short is too low, and warns.

    Attributes:
        naive_: The cost-sensitive `BernoulliNB` that the attacker replies to. Its priors carry the utilities.
    """

    card = defense_card(
        "adversary-aware-nb",
        "Cost-sensitive naive Bayes that expects the cheapest camouflage against its plain form.",
        "model",
        "Dalvi, Domingos, Mausam, Sanghai and Verma 2004",
    )

    def __init__(
        self,
        threat: Threat | None = None,
        *,
        utility: Any = ((1, -1), (-1, 1)),
        attacker_utility: Any = (5, 0),
        adapting: float = 0.9,
        alpha: float = 1.0,
        positive: Any = None,
        max_work: int = 1_000_000,
    ) -> None:
        self.threat, self.utility, self.attacker_utility, self.adapting = threat, utility, attacker_utility, adapting
        self.alpha, self.positive, self.max_work = alpha, positive, max_work

    def fit(self, X: Any, y: Any) -> Self:
        alpha = number("alpha", self.alpha, above=0, error=FeintError)
        whole_number("max_work", self.max_work, least=1)
        if number("adapting", self.adapting, least=0, error=FeintError) > 1:
            raise FeintError(f"adapting is a share, so it must be from 0 to 1, not {self.adapting:g}.")
        regrets, prize = self._stakes()
        rows, malicious = self._training_rows(X, y)
        if self.threat is None:
            prices = FlipPrices.even(rows.shape[1], prize)
        elif np.isin(rows.data if sparse.issparse(rows) else rows, (0, 1)).all():
            prices = FlipPrices.of(self._limits(X, rows), prize)
        else:
            raise DataError("A threat prices flips between 0 and 1, and X holds other values. Pass X > 0.")

        # Reversing by `_side` goes between (benign, malicious) and the order of `classes_`.
        side, priors = self._side, np.bincount(malicious) * regrets
        self.naive_ = BernoulliNB(alpha=alpha, class_prior=priors[::side] / priors.sum())
        self.naive_.fit(X, self.classes_[::side][malicious.astype(int)])
        # Columns with equal counts would tie. A nudge gives each row one best reply, which both sides can work out.
        present = self.naive_.feature_log_prob_[::side]
        present[1] *= 1 + 1e-9 * np.random.default_rng(0).random(rows.shape[1])
        absent = np.log(-np.expm1(present))
        benign_odds, malicious_odds = present - absent
        self._weights = malicious_odds - benign_odds
        self._start = np.log(priors[1] / priors[0]) + (absent[1] - absent[0]).sum()
        self._threshold = np.log(regrets[0] / regrets[1])

        steps, gains = np.where(self._weights > 0, *prices.steps), np.abs(self._weights)
        order = np.argsort(-gains, kind="stable")
        self._columns = columns = order[((steps <= prices.purse) & (gains > 0))[order]]
        self._terms = gains[columns], steps[columns], prices.purse
        self._log_odds = (np.sign(self._weights) * malicious_odds)[columns]
        return self

    def reply(self, X: Any) -> Any:
        """The attacker's best reply to `naive_`, for rows that are all taken to be malicious.

        A row stays as it is if it already passes, or if its cheapest camouflage does not pay.
        """
        rows = self._rows(X)
        flips = [
            sparse.coo_array(cheapest_flips(unflipped, margins, *self._terms))
            for unflipped, margins in self._batches(rows)
        ]
        found = sparse.vstack(flips, format="coo")
        where = found.row, self._columns[found.col]
        moved = rows.tolil() if sparse.issparse(rows) else rows.copy()
        if found.nnz:
            moved[where] = self._weights[where[1]] < 0
        return moved.asformat(X.format).astype(X.dtype) if sparse.issparse(X) else in_container_of(X, moved)

    def decision_function(self, X: Any) -> np.ndarray:
        """The second class's log odds under attack, less those at which both decisions have the same utility."""
        scores, cut = [], 0
        for unflipped, margins in self._batches(self._rows(X)):
            arrivals, short = log_arrivals(unflipped, margins, *self._terms, self._log_odds, int(self.max_work))
            with np.errstate(divide="ignore"):
                scores.append(margins + np.logaddexp(np.log1p(-self.adapting), np.log(self.adapting) + arrivals))
            cut += short
        if cut:
            warnings.warn(
                f"{cut:,} rows have too many possible origins to sum, so they look less malicious than they should. "
                "Raise max_work, or lower the attacker's utility or budget.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self._side * np.concatenate(scores)

    def predict(self, X: Any) -> np.ndarray:
        """The class of greater expected utility, which under uneven utilities need not be the likelier one."""
        flagged = self.decision_function(X) * self._side > 0
        return self.classes_[:: self._side][flagged.astype(int)]

    def predict_proba(self, X: Any) -> np.ndarray:
        log_odds = self.decision_function(X) + self._side * self._threshold
        return expit(np.column_stack([-log_odds, log_odds]))

    def _stakes(self) -> tuple[np.ndarray, float]:
        """What the defender loses by a mistake on a benign and on a malicious row, and what passing is worth."""
        mine = _utilities("utility", self.utility, ((1, -10), (-1, 1)))
        passed, flagged = _utilities("attacker_utility", self.attacker_utility, (5, 0))
        regrets = np.diag(mine) - np.diag(mine[:, ::-1])
        if (regrets <= 0).any():
            raise FeintError("utility must pay more for the right decision than the wrong one, in both of its rows.")
        if passed <= flagged:
            raise FeintError("attacker_utility is (passed, flagged), and passing must be worth more. Swap them.")
        return regrets, float(passed - flagged)

    def _batches(self, rows: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Which columns the attacker can still flip, and by how much `naive_` flags each row."""
        size = max(_BATCH // rows.shape[1], 1)
        for start in range(0, rows.shape[0], size):
            # Sparse sums run in one order, so a row's margin does not depend on its batch.
            present = sparse.csr_array(rows[start : start + size] > 0).sorted_indices()
            unflipped = present[:, self._columns].toarray() == (self._weights[self._columns] > 0)
            yield np.ascontiguousarray(unflipped), present @ self._weights + self._start

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # as for BernoulliNB: the checks' columns are not 0 and 1
        return tags


def _utilities(name: str, given: Any, example: Any) -> np.ndarray:
    entries = np.array(given, dtype=object)
    if entries.shape != np.shape(example):
        raise FeintError(f"{name} must be laid out like {example}, not {given!r}.")
    return np.reshape([number(f"Each {name}", entry, error=FeintError) for entry in entries.flat], entries.shape)
