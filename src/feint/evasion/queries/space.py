"""The rows that a threat lets an attacker reach, and the projection onto them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from feint.core.limits import Limits
from feint.evasion.queries.projection import Lattice, nearest_legal


@dataclass(frozen=True)
class Space:
    """What is the same for every row attacked."""

    limits: Limits
    reference: np.ndarray  # benign rows that the attacker has seen; may be empty
    listed: dict[int, np.ndarray] = field(default_factory=dict)  # by numeric column: the values that an encoder knows

    @cached_property
    def choices(self) -> dict[int, np.ndarray]:
        """For each column of categories, those that the attacker knows and may switch to."""
        limits = self.limits
        barred = np.where(np.isinf(limits.missing_cost), limits.second_blank, np.nan)
        known = {j: np.arange(len(levels), dtype=np.float64) for j, levels in limits.table.levels.items()}
        return {j: codes[codes != barred[j]] for j, codes in known.items()} | limits.values

    @cached_property
    def ordered(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.limits.weight)), list(self.choices))

    @cached_property
    def lattice(self) -> Lattice:
        limits, choices = self.limits, [self.choices.get(j, np.empty(0)) for j in range(len(self.ordered))]
        single, start = limits.precision > np.finfo(np.float64).eps, np.cumsum([0, *map(len, choices)])
        return Lattice(
            limits.step_ratios, single, np.isfinite(limits.missing_cost), start, np.concatenate([[], *choices])
        )

    @cached_property
    def spread(self) -> np.ndarray:
        """Each column's range among the reference rows."""
        seen = np.where(np.isfinite(self.reference), self.reference, np.nan)
        return np.fmax.reduce(seen, initial=-np.inf) - np.fmin.reduce(seen, initial=np.inf)

    def frames(self, rows: np.ndarray) -> np.ndarray:
        """Each row, and the lowest and highest number that each entry may become; its own where it may not change."""
        limits, blank = self.limits, np.isnan(rows)
        with np.errstate(invalid="ignore"):
            reach = limits.reach(rows)
            low = np.where(blank, -np.inf, rows - np.where(limits.falls, reach, 0))
            high = np.where(blank, np.inf, rows + np.where(limits.rises, reach, 0))
        columns = np.tile(np.arange(rows.shape[1]), len(rows))
        ends = limits.legal_range(columns, np.maximum(low, -1e30).ravel(), np.minimum(high, 1e30).ravel())
        low, high = (end.reshape(rows.shape) for end in ends)
        for j, levels in limits.table.levels.items():
            low[:, j], high[:, j] = np.maximum(low[:, j], 0), np.minimum(high[:, j], len(levels) - 1)
        frozen = np.where(
            np.isnan(limits.blanks_as_nan(rows)), np.isinf(limits.fill_cost), ~(limits.rises | limits.falls)
        )
        still = frozen | np.isinf(rows) | ~(low <= high)
        return np.stack([rows, np.where(still, rows, low), np.where(still, rows, high)], axis=1)

    def project(self, points: np.ndarray, owners: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The nearest legal value to each entry. `frames[owners]` are the points' own."""
        legal = nearest_legal(self.lattice, np.require(points, np.float64, ["C", "W"]), owners, frames)
        if not self.limits.table.either_blank:
            return legal
        # One kind of blank is not turned into the other.
        own, as_nan = frames[owners, 0], self.limits.blanks_as_nan
        return np.where(np.isnan(as_nan(own)) & np.isnan(as_nan(legal)), own, legal)

    def mend_rules(self, points: np.ndarray, owners: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Move columns back inside each rule that is broken: the cheapest first, and untouched ones before others."""
        rows = frames[owners, 0]
        limits, allowed = self.limits, np.fmax(self.limits.rule_values(rows)[0], 0)
        touched = points != rows
        for may_undo in (False, True):
            for rule, most in zip(limits.rules, allowed.T, strict=True):
                used = np.flatnonzero(rule[:-1])
                for j in used[np.argsort(limits.weight[used] / limits.unit[used] / np.abs(rule[used]))].tolist():
                    excess = points[:, used] @ rule[used] + rule[-1] - most
                    shift = np.where((excess > 0) & (may_undo | ~touched[:, j]), excess / abs(rule[j]), 0)
                    shift = np.ceil(shift / limits.step[j] - 1e-9) * limits.step[j] if limits.step[j] else shift
                    points[:, j] -= shift * np.sign(rule[j])
                    points = self.project(points, owners, frames) if shift.any() else points
        return points
