"""What `feint.audit` returns, and `feint.load` reads back."""

from dataclasses import fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from feint.auditing.storage import EXAMPLES, RESULTS, as_csv, check_audit_folder, write_folder
from feint.core.errors import DataError
from feint.core.record import Column, Record
from feint.core.shown import Shown, html_table
from feint.core.threat import Threat

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class AuditResult(Shown):
    """An audit's findings. All of it comes from `record`, which is what `results.json` holds."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @property
    def summary(self) -> dict[str, Any]:
        return self.record.summary

    @property
    def threat(self) -> Threat:
        if self.record.threat_checksum is not None:
            raise DataError("This result was redacted, which withholds what its threat took from the data.")
        return Threat.from_dict(self.record.threat)

    @cached_property
    def poisoning(self) -> pd.DataFrame | None:
        """Harm by attack, defense and poisoned fraction, with intervals. None if that section did not run."""
        if self.record.poisoning is None:
            return None
        return pd.DataFrame(
            {"attack": curve.attack, "defended": curve.defended, "fraction": fraction}
            | {
                f"{measure}{suffix}": getattr(estimates[at], end)
                for measure in ("added_error", "added_missed", "added_false_positive_rate", "success")
                if (estimates := getattr(curve, measure))
                for suffix, end in (("", "mean"), ("_ci_low", "low"), ("_ci_high", "high"))
            }
            for curve in self.record.poisoning.curves
            for at, fraction in enumerate(curve.fractions)
        )

    @cached_property
    def privacy(self) -> pd.DataFrame | None:
        """By attack on membership, the share of training rows found. None if that section did not run."""
        if self.record.privacy is None:
            return None
        figures = {curve.attack: curve.figures for curve in self.record.privacy.curves}
        return pd.DataFrame.from_dict(figures, orient="index").rename_axis("attack")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The malicious rows, on X's index: row, status, lower, upper, queries, method and at_budget.

        Without the section on evasion, it is `poisoning`, or else `privacy`.
        """
        if self.record.evasion is None:
            return self.privacy if self.poisoning is None else self.poisoning
        rows = self.record.evasion.rows
        columns = {name: values for name, values in rows if name != "index" and values is not None}
        table = pd.DataFrame(columns, index=rows.index or np.array(rows.row), copy=False)
        return (
            table.assign(breaks_rule=table["row"].isin(self.record.evasion.rule_breakers))
            if self.record.threat["rules"]
            else table
        )

    @property
    def found(self) -> np.ndarray:
        """Which of the table's rows have an evasion."""
        return np.isfinite(self.record.evasion.rows.upper if self.record.evasion else [])

    @cached_property
    def examples(self) -> pd.DataFrame | None:
        """The evasions of those rows, or in a very large audit of a sample of them. None if they were redacted."""
        if self.record.evasion is None or (examples := self.record.evasion.examples) is None:
            return None
        frame = pd.DataFrame({column.name: _restore(column) for column in examples.columns})
        return frame.set_axis(self.table.index[pd.Index(self.table["row"]).get_indexer(examples.row)])

    @cached_property
    def findings(self) -> pd.DataFrame:
        """By rank: what broke or is in doubt, the share of rows concerned, the remedy and its command."""
        from feint.report.findings import Finding, findings

        table = pd.DataFrame(findings(self.record), columns=[each.name for each in fields(Finding)])
        return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """By influence, violation and specificity: the state, and its figure or how to test it."""
        from feint.report.grid import grid

        return pd.DataFrame(grid(self.record)).set_index(["influence", "violation", "specificity"]).sort_index()

    @property
    def verdict(self) -> str:
        from feint.report.verdict import verdict

        return " ".join(verdict(self.record))

    def redacted(self) -> "AuditResult":
        """A copy that shows no row's contents, as `save` writes it with `redact=True`."""
        return AuditResult(self.record.redacted())

    def save(self, folder: str | PathLike[str], redact: bool = False) -> None:
        """Write report.html, results.json, evasion.csv and examples.csv. `redact` leaves out every row's contents."""
        from feint.report.page import render

        record = self.record.redacted() if redact else self.record
        files = {"report.html": render(record)} | ({"evasion.csv": as_csv(self.table)} if record.evasion else {})
        if record.evasion and record.evasion.examples and self.examples is not None:
            name = "feint_row" if "row" in self.examples else "row"
            positions = pd.Series(record.evasion.examples.row, name=name, dtype=int)
            files[EXAMPLES] = as_csv(pd.concat([positions, self.examples.reset_index(drop=True)], axis=1))
        write_folder(Path(folder), {**files, RESULTS: record.to_json()}, check_audit_folder(Path(folder), redact))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Detection rate against the attacker's budget, with the band between proved and found.

        Without the section on evasion, it is the misses that poison adds, or else the ROC curves of membership.
        """
        from feint.report.plots import detection_curve, pyplot_axes
        from feint.report.poison_plots import harm_curves
        from feint.report.privacy_plots import log_roc

        ax = ax or pyplot_axes()
        if self.record.evasion is None and self.record.poisoning:
            harm_curves(ax, self.record.poisoning.curves, "added_missed", "Misses added")
            return ax
        if self.record.evasion is None and self.record.privacy:
            log_roc(ax, self.record.privacy.points, self.record.privacy.attack)
            return ax
        detection_curve(
            ax, self.table["lower"].to_numpy(), self.table["upper"].to_numpy(), self.record.threat["budget"]
        )
        return ax

    def _html(self) -> str:
        return html_table(self.table, max_rows=12)


def load(folder: str | PathLike[str]) -> AuditResult:
    """Read back what `AuditResult.save` or `feint audit` wrote."""
    path = Path(folder) if Path(folder).is_file() else Path(folder, RESULTS)
    try:
        return AuditResult(Record.from_json(path.read_bytes(), path))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Give the folder that `feint audit` wrote.") from None


def _restore(column: Column) -> pd.Series:
    if column.dtype == "bytes":
        return pd.Series([value.encode("latin-1") for value in column.values], dtype=object)
    if column.categories is not None:
        return pd.Series(pd.Categorical(column.values, column.categories))
    if column.dtype.lower().startswith("float"):
        return pd.Series(np.array(column.values, dtype=np.float64)).astype(column.dtype)
    restored = pd.Series(column.values, dtype=object)
    restored.iloc[column.nans or []] = np.nan
    return restored.astype(column.dtype)
