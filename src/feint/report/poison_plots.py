"""The charts of poisoning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from feint.core.record import HarmCurve
from feint.report.plots import EVADED, MUTED, PALETTE, SAFE, legend_above, style_axes

POISON_MEASURES = {
    "added_missed": "Misses added",
    "added_false_positive_rate": "False alarms added",
    "success": "Aimed rows let through",
}
"""What the report charts. The error over all rows would hide what happens to a rare class."""


def grouped_bars(ax: Axes, table: pd.DataFrame) -> None:
    """A group for each row, and in it a bar for each column."""
    width = 0.8 / table.shape[1]
    for place, (name, column) in enumerate(table.items()):
        at = np.arange(len(table)) + (place + 0.5) * width - 0.4
        ax.bar(at, column, width, color=PALETTE[place % len(PALETTE)], label=str(name).replace("_", " "))
    ax.set_xticks(range(len(table)), [str(name).replace("_", " ").replace("-", "-\n") for name in table.index])
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)


def suspicion_histogram(ax: Axes, suspicion: np.ndarray) -> None:
    shown = np.nan_to_num(suspicion).clip(-3, 6)
    edges = np.arange(np.floor(min(shown.min(), 0)), max(shown.max(), 1.5) + 0.1, 0.1).tolist()
    ax.hist(
        [shown[shown <= 1], shown[shown > 1]], edges, stacked=True, color=(SAFE, EVADED), label=["Kept", "Left out"]
    )
    ax.set(yscale="log", xlabel="Suspicion (the ends hold all beyond)", ylabel="Rows")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)


def harm_curves(ax: Axes, curves: list[HarmCurve], measure: str, label: str) -> None:
    """Each attack in its own colour, and crossed where a defense is in place. The bands are the intervals."""
    attacks, reached = list(dict.fromkeys(curve.attack for curve in curves)), [0.0, 0.01]
    for curve in curves:
        if not (estimates := getattr(curve, measure)):
            continue
        means, low, high = (np.array([getattr(each, end) for each in estimates]) for end in ("mean", "low", "high"))
        colour, name = (
            PALETTE[1:][attacks.index(curve.attack) % (len(PALETTE) - 1)],
            None if curve.defended else curve.attack,
        )
        ax.plot(curve.fractions, means, "x--" if curve.defended else ".-", color=colour, linewidth=1.5, label=name)
        ax.fill_between(curve.fractions, low.clip(-1, 1), high.clip(-1, 1), color=colour, alpha=0.08, linewidth=0)
        reached += means[np.isfinite(means)].tolist()
    if any(curve.defended for curve in curves):
        ax.plot([], [], "x--", color=MUTED, linewidth=1.5, label="With the best defense")
    ax.set(
        xlabel="Training rows poisoned",
        ylabel=label,
        xlim=(0, None),
        ylim=(min(reached) - 0.002, min(1.25 * max(reached), 1.03)),
    )
    style_axes(ax)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g}%"))
    legend_above(ax)
