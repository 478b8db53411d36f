"""What `feint.infer_membership` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError
from feint.core.shown import Shown, html_table
from feint.core.validation import proper_share
from feint.privacy.membership.roc import Roc, too_few
from feint.privacy.membership.subgroups import CHANCE, Subgroup, Worst, both_sides, leaking, rocs_by, worst_of
from feint.report.privacy_text import leak_sentences, rows_named

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def rate_name(fpr: float) -> str:
    """With no dot, so that it can be a gate's key."""
    return f"tpr_at_{100 * fpr:g}pct".replace(".", "_")


def figures_of(roc: Roc, rates: tuple[float, ...]) -> dict[str, float]:
    """A rate that the rows are too few for is NaN."""
    figures: dict[str, float] = {}
    for rate in rates:
        found = (roc.tpr(rate), *roc.tpr_interval(rate)) if roc.can_measure(rate) else (np.nan,) * 3
        figures |= with_interval(rate_name(rate), found)
    return figures | with_interval("auc", (roc.auc, *roc.auc_interval))


def with_interval(name: str, values: tuple[float, ...]) -> dict[str, float]:
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), values, strict=True))


@dataclass(frozen=True, repr=False, eq=False)
class MembershipResult(Shown):
    """How well an attacker tells the training rows from others. It holds no row's contents.

    Attributes:
        scores: By row, members first. Higher means member.
        is_member: By row.
        counted: By row: whether it counts in the rates. Rows on both sides do not, and the notes name others.
        attack: The attack that the scores are from.
        rocs: By attack that ran.
        rates: The false-positive rates in the table.
        shadows: How many were trained.
        shifted: The columns in which the two sides differ in distribution.
        subgroups: Each class, and each group that was given, with its own ROC curve.
    """

    scores: np.ndarray
    is_member: np.ndarray
    counted: np.ndarray
    attack: str
    rocs: dict[str, Roc]
    rates: tuple[float, ...]
    shadows: int
    shifted: list[str]
    notes: list[str]
    subgroups: list[Subgroup]

    @property
    def table(self) -> pd.DataFrame:
        """By attack: the share of all members found at each false-positive rate, and the AUC, with 95% intervals."""
        figures = {name: figures_of(roc, self.rates) for name, roc in self.rocs.items()}
        return pd.DataFrame.from_dict(figures, orient="index").rename_axis("attack")

    @property
    def roc(self) -> Roc:
        return self.rocs[self.attack]

    @property
    def auc(self) -> float:
        return self.roc.auc

    def tpr(self, fpr: float = 0.01) -> float:
        """The share of all members found by an attacker who wrongly flags this share of non-members."""
        return self.roc.tpr(fpr)

    def worst(self, fpr: float | None = 0.01) -> Worst:
        """The highest share found: of all members, or of a class or group that has enough rows to measure.

        Args:
            fpr: The false-positive rate, within that class or group. With None, the figure is the AUC.

        Returns:
            The `value`, its interval from `low` to `high`, and the `subgroup`, which is None for all members.

        Raises:
            DataError: All the non-members together are too few for the rate.
        """
        if fpr is not None and not self.roc.can_measure(proper_share("fpr", fpr)):
            raise DataError(too_few(fpr, len(self.roc.others)))
        return worst_of(self.roc, self.subgroups, self.rates, fpr)

    @property
    def leaks(self) -> bool:
        """Whether the attack beats chance beyond doubt, overall or in a class or group. False proves nothing."""
        return self.roc.surprise(self.rates) < CHANCE or bool(leaking(self.subgroups, self.rates))

    def most_exposed(self, count: int = 20) -> pd.DataFrame:
        """Members by their position in `X_in`, with the false-positive rate at which each is found."""
        members = np.flatnonzero(self.is_member & self.counted)
        rows = members[np.argsort(-self.scores[members], kind="stable")[:count]]
        rates = self.roc.false_positive_rates(self.scores[rows])
        return pd.DataFrame({"row": rows, "score": self.scores[rows], "found_at_fpr": rates})

    def by(self, groups_in: Any, groups_out: Any) -> pd.DataFrame:
        """The same figures within each group, for an attacker who sets a threshold for each."""
        groups = both_sides(groups_in, groups_out, self.is_member)
        return self._table_of(rocs_by(groups, self.scores, self.is_member, self.counted), "group")

    @property
    def by_class(self) -> pd.DataFrame:
        """The same within each class. It is empty for a regression."""
        return self._table_of({each.name: each.roc for each in self.subgroups if each.kind == "class"}, "class")

    def _table_of(self, rocs: dict[Any, Roc], kind: str) -> pd.DataFrame:
        lines = [
            {"members": len(roc.members), "non_members": len(roc.others)}
            | (figures_of(roc, self.rates) if len(roc.members) and len(roc.others) else {})
            for roc in rocs.values()
        ]
        return pd.DataFrame(lines, pd.Index(list(rocs), name=kind, tupleize_cols=False))

    @property
    def verdict(self) -> str:
        rate = next(filter(self.roc.can_measure, self.rates), None)
        (share, low, high, subgroup), auc = self.worst(rate), self.worst(None)
        rows = None if subgroup is None else rows_named(subgroup.kind, subgroup.name)
        if rate is None:
            return leak_sentences(self.leaks, None, auc.value, rows, self.auc)
        return leak_sentences(self.leaks, (rate, share, low, high), auc.value, rows, self.tpr(rate))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each attack's ROC curve, on logarithmic axes."""
        from feint.report.plots import pyplot_axes
        from feint.report.privacy_plots import log_roc

        ax = ax or pyplot_axes()
        log_roc(ax, {name: roc.curve() for name, roc in self.rocs.items()}, self.attack)
        return ax

    def _html(self) -> str:
        return html_table(self.table, "{:.3f}")
