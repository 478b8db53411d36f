"""The class or group that leaks most. An average over all rows hides a rare one that leaks wholly."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from feint.core.errors import DataError
from feint.core.metrics import share_interval
from feint.privacy.membership.roc import Roc

CHANCE = 0.005
_FEWEST, _ENOUGH = 10, 100  # rows on each side


class Subgroup(NamedTuple):
    kind: Literal["class", "group"]
    name: Any
    roc: Roc


class Worst(NamedTuple):
    """The highest figure of all rows, of a class or of a group.

    Attributes:
        low: The highest lower end of any of their 95% intervals, and `high` the highest upper end.
        subgroup: Whose figure it is, by `kind` and `name`. None for all rows.
    """

    value: float
    low: float
    high: float
    subgroup: Subgroup | None


def both_sides(groups_in: Any, groups_out: Any, is_member: np.ndarray) -> np.ndarray:
    sides, members = [np.asarray(each, dtype=object) for each in (groups_in, groups_out)], is_member.sum()
    if [side.shape for side in sides] != [(members,), (len(is_member) - members,)]:
        raise DataError("Give one group for each member, and then one for each non-member.")
    return np.concatenate(sides)


def rocs_by(groups: np.ndarray, scores: np.ndarray, is_member: np.ndarray, counted: np.ndarray) -> dict[Any, Roc]:
    """Each has a threshold of its own. Under a shared one, naming every row of a rare class would pass for a leak."""
    column, rocs = pd.Series(groups), {}
    for group, rows in column.groupby(column, dropna=False).indices.items():
        rows = rows[counted[rows]]
        rocs[group] = Roc(*(scores[rows[is_member[rows] == side]] for side in (True, False)))
    return rocs


def leaking(subgroups: Sequence[Subgroup], rates: tuple[float, ...]) -> list[Subgroup]:
    """Those in which the attack beats chance, allowing for how many were tested."""
    tested = [each for each in subgroups if _smaller_side(each.roc) >= _FEWEST]
    return [each for each in tested if each.roc.surprise(rates) * len(tested) < CHANCE]


def worst_of(whole: Roc, subgroups: Sequence[Subgroup], rates: tuple[float, ...], fpr: float | None) -> Worst:
    """By the share found at `fpr`, or without one, by the AUC.

    A subgroup with few rows would often be the worst by luck, so it counts only if it stands out beyond doubt.
    """
    clear = leaking(subgroups, rates)
    counted = [
        each for each in subgroups if _is_large(each.roc, fpr) or (each in clear and _stands_out(each.roc, whole, fpr))
    ]
    figures = [Worst(*_figure(whole, fpr), None), *(Worst(*_figure(each.roc, fpr), each) for each in counted)]
    worst = max(figures, key=lambda each: each.value)
    return worst._replace(low=max(each.low for each in figures), high=max(each.high for each in figures))


def _figure(roc: Roc, fpr: float | None) -> tuple[float, float, float]:
    return (roc.auc, *roc.auc_interval) if fpr is None else (roc.found_at(fpr), *roc.tpr_interval(fpr))


def _smaller_side(roc: Roc) -> int:
    return min(len(roc.members), len(roc.others))


def _is_large(roc: Roc, fpr: float | None) -> bool:
    return _smaller_side(roc) >= _ENOUGH and (fpr is None or roc.can_measure(fpr))


def _stands_out(roc: Roc, whole: Roc, fpr: float | None) -> bool:
    if fpr is None:
        return roc.auc_interval[0] > whole.auc
    # A threshold that none of n rows reach may yet be reached by 3 in n, at 95%. The whole is allowed that rate.
    return share_interval(roc.found_at(fpr), len(roc.members))[0] > whole.found_at(max(fpr, 3 / len(roc.others)))
