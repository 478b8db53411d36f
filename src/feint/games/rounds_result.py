"""What `feint.play_rounds` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from feint.core.shown import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class RoundsResult(Shown):
    """Attributes:
    table: By defense and round, on a batch that the model had not met: the share of malicious rows `detected` under
        attack, `detected_clean` had they been sent as they were, and the `false_positive_rate`, with 95% intervals.
    """

    table: pd.DataFrame

    @property
    def verdict(self) -> str:
        def change(race: pd.DataFrame, name: str, worst: float) -> str:
            first, last = race[name].iloc[[0, -1]]
            return f"from {first:.1%} to {last:.1%}" + f" ({worst:.1%} at worst)" * (worst not in (first, last))

        return " ".join(
            f"For {name}, detection under attack goes {change(race, 'detected', race['detected'].min())} over "
            f"{len(race)} rounds, and false alarms "
            f"{change(race, 'false_positive_rate', race['false_positive_rate'].max())}."
            for name, race in self.table.groupby("defense", sort=False)
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Detection over the rounds, with its band; dashed with no evasion, and dotted for false alarms."""
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        from feint.report.plots import MUTED, PALETTE, pyplot_axes

        ax = ax or pyplot_axes()
        for place, (name, race) in enumerate(self.table.groupby("defense", sort=False)):
            colour, turns = PALETTE[place % len(PALETTE)], race["round"]
            ax.plot(turns, race["detected"], ".-", color=colour, label=str(name).replace("$", r"\$"))
            ax.fill_between(turns, race["detected_ci_low"], race["detected_ci_high"], color=colour, alpha=0.12, lw=0)
            ax.plot(turns, race["detected_clean"], "--", turns, race["false_positive_rate"], ":", color=colour, lw=1)
        for style, label in (("--", "With no evasion"), (":", "False alarms")):
            ax.plot([], [], style, color=MUTED, label=label)
        ax.set(xlabel="Round", ylabel="Rows flagged", ylim=(0, 1.03))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
        return ax
