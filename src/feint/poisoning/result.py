"""What `feint.poison` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from feint.core.shown import Shown
from feint.core.threat import Threat
from feint.poisoning.trigger import Trigger

if TYPE_CHECKING:
    from matplotlib.axes import Axes

HEADLINES = {"success": "the attack's success", "missed": "misses", "false_positive_rate": "false alarms"}
"""The marks that a verdict gives before the test error, in which a rare class hardly shows."""


@dataclass(frozen=True, repr=False, eq=False)
class PoisoningResult(Shown):
    """The poisoned training set, and what it does to the learner.

    Attributes:
        X: All the training rows, in your container. Inserted rows come last.
        y: Their labels.
        is_poison: By row.
        origin: By row: the position, among your training rows, of the one that it came from, or -1 if none.
        table: For the `clean` and the `poisoned` model, on the test rows: `error`, which for a regression is the
            mean squared error; `balanced_error`, its mean over the classes; `missed` and `false_positive_rate`, if
            the malicious class is known; and `success`, the share of the attack's `aimed_rows` given the class
            that it wants.
        model: Trained on the poisoned rows.
        clean_model: Trained on yours.
        trigger: For a backdoor: call it on rows to stamp them.
        retuned: Whether the threshold was set again after retraining. None for a detector that sets its own.
        attacker: "adaptive" if the figures are of an attacker who stayed inside the defense given, or else "naive".
        by_class: For a classifier of a table, by class: the share of its test rows that the `clean` and the
            `poisoned` model give another.
    """

    X: Any
    y: Any
    is_poison: np.ndarray
    origin: np.ndarray
    table: pd.DataFrame
    model: Any
    clean_model: Any
    trigger: Trigger | None
    attack: str
    threat: Threat
    retuned: bool | None
    notes: list[str]
    attacker: str = "naive"
    by_class: pd.DataFrame | None = None

    @property
    def harm(self) -> float:
        """What the poison adds to the table's first measure: the test error, unless the attack has its own."""
        return float(self.table.iloc[:, 0]["poisoned"] - self.table.iloc[:, 0]["clean"])

    @property
    def verdict(self) -> str:
        def change(name: str, form: str = ".1%") -> str:
            return f"from {self.table[name]['clean']:{form}} to {self.table[name]['poisoned']:{form}}"

        done = "inserted" if self.threat.poisoner.mode == "insert" else "altered"
        opening = f"With {self.is_poison.sum():,} of {len(self.is_poison):,} rows {done} by the {self.attack} attack"
        if self.retuned is None:
            opening = f"After the {self.attack} attack on {self.is_poison.sum():,} of {len(self.is_poison):,} rows"
            return f"{opening}, {self.table.columns[0].replace('_', ' ')} goes {change(self.table.columns[0], '.3g')}."
        if not hasattr(self.clean_model, "classes_") and "missed" not in self.table:
            return f"{opening}, the mean squared error goes {change('error', '.4g')}."
        changes = [f"{words} {change(name)}" for name, words in HEADLINES.items() if name in self.table]
        if self.by_class is not None and (len(self.by_class) > 2 or "missed" not in self.table):
            label = (self.by_class["poisoned"] - self.by_class["clean"]).idxmax()
            before, after = self.by_class["clean"][label], self.by_class["poisoned"][label]
            changes.append(f"the error on class {label}, which rises most, from {before:.1%} to {after:.1%}")
        tuning = "The threshold was set again after retraining." if self.retuned else "The threshold was not re-tuned."
        return f"{opening}: {'; '.join(changes)}; test error {change('error')}. {tuning}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each measure, before and after."""
        from feint.report.plots import pyplot_axes
        from feint.report.poison_plots import grouped_bars

        ax = ax or pyplot_axes()
        grouped_bars(ax, self.table.drop(columns=["balanced_error", "aimed_rows", "threshold"], errors="ignore").T)
        return ax
