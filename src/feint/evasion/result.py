"""What `feint.evade` returns."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from feint.core.threat import Threat

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STATUSES = ("missed", "exact", "bounded", "impossible", "unknown")


@dataclass(frozen=True, repr=False, eq=False)
class EvasionResult:
    """Bounds on each row's cheapest evasion, and the evasions found.

    Attributes:
        table: On X's index: status, lower, upper, queries and method.
        found: Which rows have an evasion. A row that the model already misses has one, at no cost.
        examples: The evasions of those rows only, in order, in X's container and dtypes.
        threat: The threat that was assumed.
        replays: How many rows Feint put to the model for its own checks. They are not the attacker's queries.
        notes: What was not run and why, and anything else that bears on the result.
    """

    table: pd.DataFrame
    found: np.ndarray
    examples: Any
    threat: Threat
    replays: int
    notes: list[str]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Detection rate against the attacker's budget, with the band between proved and found."""
        from feint.report.plots import detection_curve, pyplot_axes

        ax = ax or pyplot_axes()
        detection_curve(ax, self.table["lower"].to_numpy(), self.table["upper"].to_numpy(), self.threat.budget)
        return ax

    def __repr__(self) -> str:
        status = self.table["status"]
        counts = [f"{count:,} {name}" for name in STATUSES if (count := int((status == name).sum()))]
        costs = self.table["upper"][status.isin(["exact", "bounded"])]
        median = f"; median {self.threat.norm} cost of those evaded {costs.median():.4g}" if len(costs) else ""
        return "\n".join([f"EvasionResult({', '.join([f'{len(status):,} rows', *counts])}{median})", *self.notes])

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.table.to_html(max_rows=12)}"
