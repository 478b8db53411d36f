"""The figures that `--json` prints and `--fail-if` reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.subject import Subject
from feint.core.metrics import effective_rows, independent_rows, median, median_interval, share_interval

OUTCOMES = ("missed", "evaded", "proved_safe", "open")


@dataclass(frozen=True)
class Bounds:
    """By malicious row."""

    status: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    at_budget: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Bounds":
        at_budget = None if self.at_budget is None else self.at_budget[rows]
        return Bounds(self.status[rows], self.lower[rows], self.upper[rows], at_budget)


def summarise(
    bounds: Bounds,
    false_alarms: np.ndarray,
    budget: float | None,
    gain: float | None,
    groups: np.ndarray | None,
    weights: np.ndarray | None,
    subject: Subject,
) -> dict[str, Any]:
    """In every interval, the copies of a row count as one row of their summed weight."""
    copies, benign_copies = (subject.copies[subject.classes.malicious == side] for side in (True, False))
    summary = _measures(bounds, copies, gain) | {"benign_rows": len(false_alarms)}
    if len(caught := bounds.status[bounds.status != "missed"]):
        summary["exact"] = float(np.isin(caught, ["exact", "impossible"]).mean())
    if len(false_alarms):
        summary |= _share("false_positive_rate", false_alarms, benign_copies, np.ones(len(false_alarms)))
    summary |= {name: value for name, value in (("budget", budget), ("gain", gain)) if value is not None}
    if weights is not None:
        summary["weighted"] = {"total": float(weights.sum()), **_shares(bounds, copies, weights)}
    if groups is not None:
        members = pd.Series(np.arange(len(groups))).groupby(groups).indices
        summary["by"] = {
            str(group): _measures(bounds.take(rows), copies[rows], gain) for group, rows in members.items()
        }
    return summary


def _measures(bounds: Bounds, copies: np.ndarray, gain: float | None) -> dict[str, Any]:
    """The three measures of resistance: the success rate at a budget, the least cost, and the attacker's utility."""
    measures: dict[str, Any] = {"rows": len(bounds.status), **_shares(bounds, copies, np.ones(len(bounds.status)))}
    caught = bounds.status != "missed"
    if caught.any():
        lower, upper = bounds.lower[caught], bounds.upper[caught]
        low, high = median_interval(lower, upper, copies[caught])
        measures |= {"median_cost": median(upper), "median_cost_lower": median(lower)}
        measures |= {"median_cost_ci_low": low, "median_cost_ci_high": high}
        measures |= {"min_cost": float(upper.min()), "min_cost_lower": float(lower.min())}
    if gain is not None:
        # An attacker does not send a row that costs more than it brings.
        found, most = np.maximum(gain - bounds.upper, 0), np.maximum(gain - bounds.lower, 0)
        measures |= {"utility": float(found.mean()), "utility_upper": float(most.mean())}
        # No amount from 0 to the gain varies more than one that takes only those two values.
        rows = independent_rows(copies)
        low, high = (share_interval(each.mean() / (gain or 1), rows)[i] for i, each in enumerate((found, most)))
        measures |= {"utility_ci_low": gain * low, "utility_ci_high": gain * high}
    return measures


def _shares(bounds: Bounds, copies: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    shares = _share("missed", bounds.status == "missed", copies, weights)
    if bounds.at_budget is not None:
        shares |= {name: float(np.average(bounds.at_budget == name, weights=weights)) for name in OUTCOMES}
        shares |= _share("success_rate", np.isin(bounds.at_budget, ["missed", "evaded"]), copies, weights)
        shares |= _share("at_risk", bounds.at_budget != "proved_safe", copies, weights)
    return shares


def _share(name: str, marks: np.ndarray, copies: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    share = float(np.average(marks, weights=weights))
    low, high = share_interval(share, effective_rows(weights, copies))
    return {name: share, f"{name}_ci_low": low, f"{name}_ci_high": high}


def flatten(summary: dict[str, Any], prefix: str = "") -> dict[str, float]:
    """Keys such as `evasion.at_risk`. A figure that is NaN, or None once stored, is left out."""
    flat: dict[str, float] = {}
    for key, value in summary.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return {key: value for key, value in flat.items() if not pd.isna(value)}
