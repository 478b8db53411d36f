"""What `feint.federate` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from feint.core.shown import Shown, html_table
from feint.poisoning.result import HEADLINES
from feint.poisoning.trigger import Trigger

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class FederatedResult(Shown):
    """Attributes:
    table: By round: the shared model's marks on the test rows, as in `feint.poison`'s table; whether the round was
        `attacked`; and the `length_ratio` of the attackers' updates to the honest clients' median.
    model: The shared model after the last round.
    trigger: For a backdoor: call it on rows to stamp them.
    """

    table: pd.DataFrame
    model: Any
    trigger: Trigger | None

    @property
    def verdict(self) -> str:
        last = self.table.iloc[-1]
        figures = [f"{words} {last[name]:.1%}" for name, words in HEADLINES.items() if name in last]
        if "missed" not in last:
            figures.append(f"the classes' mean error {last['balanced_error']:.1%}")
        return f"After {len(self.table)} rounds: {'; '.join(figures)}; test error {last['error']:.1%}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The verdict's figures, by round."""
        from feint.report.plots import pyplot_axes

        return self.table.filter(["error", *HEADLINES]).plot(ax=ax or pyplot_axes(), ylim=(0, 1.03), marker=".")

    def _html(self) -> str:
        return html_table(self.table, "{:.3f}", max_rows=12)
