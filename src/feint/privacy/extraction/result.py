"""What `feint.extract` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from feint.core.shown import Shown, html_table
from feint.report.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class ExtractionResult(Shown):
    """A copy of the model, what it took, and how good it is.

    Attributes:
        model: The copy: a fitted scikit-learn classifier that takes your rows and gives your labels.
        table: For each copy made on the way: queries, method, fidelity, its 95% interval from low to high, and
            balanced_fidelity. The first line is the attacker who asks nothing and always names the commonest decision.
        by_class: For the last copy, by the model's decision: the fresh `rows` that get it, and the `fidelity` on those,
            from `low` to `high`.
        queries: The rows that the attacker sent to the model.
        checks: The rows that Feint sent to measure the copy. No attack saw those answers.
        fresh_rows: How many rows fidelity is measured on. None of them was queried.
        wide_fidelity: Agreement on synthetic rows, in and beyond X's range. NaN if the model refuses those.
        score_error: The largest error in a probability on the fresh rows. NaN if the attacker saw no scores.
        exact: Whether the attack solved for the model, and no fresh or synthetic row contradicts it.
        transfer: Given a threat, by how deep the attacker aims: the shares of flagged rows on which the copy and the
            model were evaded, the latter's interval, and the median cost.
        notes: What was not run or gave up, and why.
    """

    model: Any
    table: pd.DataFrame
    by_class: pd.DataFrame
    queries: int
    checks: int
    fresh_rows: int
    wide_fidelity: float
    score_error: float
    exact: bool
    transfer: pd.DataFrame | None
    notes: list[str]

    @property
    def method(self) -> str:
        return self.table["method"].iloc[-1]

    @property
    def fidelity(self) -> float:
        """The share of fresh rows on which the copy and the model decide alike."""
        return float(self.table["fidelity"].iloc[-1])

    @property
    def balanced_fidelity(self) -> float:
        """The mean of the fidelities on each of the model's decisions, in which a rare one counts in full."""
        return float(self.table["balanced_fidelity"].iloc[-1])

    @property
    def baseline(self) -> float:
        """The fidelity of always naming the commonest decision."""
        return float(self.table["fidelity"].iloc[0])

    @property
    def interval(self) -> tuple[float, float]:
        return float(self.table["low"].iloc[-1]), float(self.table["high"].iloc[-1])

    @property
    def transfer_rate(self) -> float | None:
        """The share of flagged rows that evade the model, at the attacker's best aim."""
        return None if self.transfer is None else float(self.transfer["model_evaded"].max())

    @property
    def verdict(self) -> str:
        text = f"After {self.queries:,} queries, {self.method} made {'an exact' if self.exact else 'a'} copy"
        if len(self.by_class) == 1:
            text += ". The model gives every fresh row the same class, so agreeing on them shows nothing."
        else:
            worst = self.by_class.loc[label := self.by_class["fidelity"].idxmin()]
            text += (
                f" with a class-balanced agreement of {self.balanced_fidelity:.1%}, where always naming one class gets "
                f"{1 / len(self.by_class):.1%}. It is lowest on class {label}: {worst['fidelity']:.1%} of "
                f"{counted(int(worst['rows']), 'row')} (95% interval {worst['low']:.1%} to {worst['high']:.1%})."
            )
        text += (
            f" Over all {self.fresh_rows:,} fresh rows it agrees on {self.fidelity:.1%}, and always naming the "
            f"commonest decision on {self.baseline:.1%}."
        )
        if self.transfer is not None:
            rows = self.transfer["rows"].iloc[0]
            text += f" Its evasions beat the model on {self.transfer_rate:.0%} of {rows} flagged rows."
        return text

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Fidelity against queries."""
        from matplotlib.ticker import PercentFormatter

        from feint.report.plots import EVADED, INK, MUTED, pyplot_axes

        ax, copies = ax or pyplot_axes(), self.table.iloc[1:]
        ax.axhline(self.table["fidelity"].iloc[0], color=MUTED, linestyle=":", label="Commonest decision")
        ax.vlines(copies["queries"], copies["low"], copies["high"], color=EVADED, alpha=0.4)
        ax.plot(copies["queries"], copies["fidelity"], "o-", color=EVADED, label="Copy")
        ax.scatter(copies["queries"], copies["balanced_fidelity"], marker="s", color=INK, label="Copy, class-balanced")
        ax.set(xscale="log", xlabel="Queries", ylabel="Agreement on fresh rows")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.legend(frameon=False)
        return ax

    def _html(self) -> str:
        return html_table(self.table, index=False) + ("" if self.transfer is None else html_table(self.transfer))
