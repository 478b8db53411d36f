"""Two audits under one threat, side by side."""

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from feint.auditing.result import AuditResult, load
from feint.auditing.summary import flatten
from feint.core.errors import DataError
from feint.core.record import Flaw, Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED = [f"evasion.{key}" for key in ("missed", "at_risk", "false_positive_rate")]
_PLOTTED += ["poisoning.added_error", "privacy.tpr_at_1pct"]


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Attributes:
    table: By summary key, its value in the baseline and in the candidate, and the change.
    newly_at_risk: The rows that were proved safe and no longer are, if both runs are of the same data.
    flaws: For the baseline and for the candidate, the faults in its inputs that let no gate pass.
    """

    table: pd.DataFrame
    newly_at_risk: list[int] | None
    notes: list[str]
    flaws: dict[str, list[Flaw]]

    @property
    def figures(self) -> dict[str, float]:
        """What gates read: the candidate's keys, and each again after `baseline.` and `change.`."""
        prefixes = {"candidate": "", "baseline": "baseline.", "change": "change."}
        return {
            prefix + key: value for name, prefix in prefixes.items() for key, value in self.table[name].dropna().items()
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The main shares of both runs."""
        from feint.report.plots import pyplot_axes
        from feint.report.poison_plots import grouped_bars

        ax, shown = ax or pyplot_axes(), self.table.loc[self.table.index.isin(_PLOTTED), ["baseline", "candidate"]]
        grouped_bars(ax, shown.rename(index=lambda key: key.replace(".", "\n")))
        return ax

    def __repr__(self) -> str:
        return "\n".join([repr(self.table), *self.notes])

    def _repr_html_(self) -> str:
        return self.table.to_html()


def compare(baseline: AuditResult | str | PathLike[str], candidate: AuditResult | str | PathLike[str]) -> Comparison:
    """Costs under different threats mean different things, so such runs are refused."""
    old, new = ((run if isinstance(run, AuditResult) else load(run)).record for run in (baseline, candidate))
    same_labels = old.hashes["y"] == new.hashes["y"]
    if (
        old.goal.keys() != new.goal.keys()
        or old.malicious != new.malicious
        or (same_labels and old.evasion and new.evasion and old.evasion.rows.row != new.evasion.rows.row)
    ):
        raise DataError(
            "The two runs take different rows as malicious. Audit both with the same --positive or --benign."
        )
    priced = {"evasion", "poisoning"} & old.summary.keys() & new.summary.keys()
    if priced and (difference := _threat_difference(old, new)):
        hint = "Inferred threats move with the data. " if old.threat_inferred or new.threat_inferred else ""
        raise DataError(
            f"The two runs assumed different threats: {difference}. {hint}Audit both with one threat file and budget."
        )
    table = pd.DataFrame({"baseline": flatten(old.summary), "candidate": flatten(new.summary)}, dtype=float)
    table["change"] = (table["candidate"] - table["baseline"]).mask(table["candidate"] == table["baseline"], 0.0)
    notes = [f"Only one run has the section on {name}." for name in sorted(old.summary.keys() ^ new.summary.keys())]
    if old.effort != new.effort:
        notes.append(f"The efforts differ, {old.effort} and {new.effort}, and more effort finds more.")
    flaws = {"baseline": old.flaws, "candidate": new.flaws}
    notes += [f"In the {run}: {flaw.why}" for run, own in flaws.items() for flaw in own]
    if not (old.evasion and new.evasion):
        return Comparison(table, None, notes, flaws)
    before, after = old.evasion.rows, new.evasion.rows
    same_rows = old.hashes["X"] == new.hashes["X"] and before.row == after.row and old.threat["budget"] is not None
    if not same_rows:
        return Comparison(table, None, notes, flaws)
    lost = (np.array(before.at_budget) == "proved_safe") & (np.array(after.at_budget) != "proved_safe")
    return Comparison(table, np.array(after.row)[lost].tolist(), notes, flaws)


def _threat_difference(old: Record, new: Record) -> str | None:
    for key in ("norm", "budget", "access", "rules"):
        if old.threat[key] != new.threat[key]:
            return f"{key} is {old.threat[key]!r} in one and {new.threat[key]!r} in the other"
    if (old.medium, old.threat.get("words")) != (new.medium, new.threat.get("words")):
        return "what may be done to words differs"
    if old.poisoning and new.poisoning:
        if old.threat.get("poisoner") != new.threat.get("poisoner"):
            return "the poisoners differ"
        for key in ("fraction", "largest_fraction", "retuned", "tolerance"):
            if old.summary["poisoning"][key] != new.summary["poisoning"][key]:
                return f"poisoning.{key} differs"
    if old.threat_has_valid != new.threat_has_valid:
        return "only one has a `valid` condition"
    if old.threat_checksum is not None or new.threat_checksum is not None:
        return "the features differ" if old.features_checksum() != new.features_checksum() else None
    if old.threat["default"] != new.threat["default"]:
        return f"default is {old.threat['default']!r} in one and {new.threat['default']!r} in the other"
    for name in sorted(old.threat["features"].keys() | new.threat["features"].keys()):
        if old.threat["features"].get(name) != new.threat["features"].get(name):
            return f"feature {name!r} differs"
    return None
