"""A threat applied to one table's columns: the price and the legality of every change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from feint.core.errors import ThreatError, suggestion
from feint.core.feature import NUMERIC_SETTINGS, Feature
from feint.core.rules import parse_rule
from feint.core.table import Table, differs, is_blank

if TYPE_CHECKING:
    from feint.core.threat import Threat

ROUNDING = 1e-9
"""Relative allowance on budgets and limits, so that 0.1 + 0.2 is within a budget of 0.3."""

_FREE = 100  # units of a column that has no price, that count as a cost of 1


def within(amount: Any, limit: Any) -> Any:
    return amount <= limit * (1 + ROUNDING)


@dataclass(frozen=True)
class Limits:
    """One entry per column in every array. An absent limit is infinite, and an absent step is 0."""

    threat: "Threat"
    table: Table
    features: Sequence[Feature]
    rises: np.ndarray
    falls: np.ndarray
    switches: np.ndarray  # any change costs `weight`, whatever its size
    weight: np.ndarray
    unit: np.ndarray
    missing_cost: np.ndarray  # of erasing a value
    fill_cost: np.ndarray  # of filling a blank, before any move from `fill_origin`
    fill_origin: np.ndarray  # a filled value is priced as a move from here; NaN if its size has no price
    lowest: np.ndarray
    highest: np.ndarray
    max_change: np.ndarray
    max_ratio: np.ndarray
    step: np.ndarray
    values: dict[int, np.ndarray]  # sorted, as they stand in `table.numbers`
    rules: np.ndarray  # a row per inequality: the columns' weights, then the constant

    @classmethod
    def of(cls, threat: "Threat", table: Table) -> Self:
        if threat.words.to_dict():
            raise ThreatError("The threat's words are for a model of texts, and these rows are a table. Use features.")
        features = threat.features_of(table.names)
        for j, feature in enumerate(features):
            if feature.values is not None or j in table.levels:
                _check_fit(table, j, feature, named=feature is not threat.default)
        table = table.with_levels({j: features[j].values or () for j in table.levels})

        def setting(name: str, absent: Any = np.inf) -> np.ndarray:
            given = np.array([getattr(feature, name) for feature in features], dtype=np.float64)
            return np.where(np.isnan(given), absent, given)

        kinds = np.array([dtype.kind for dtype in table.dtypes], dtype="U1")
        moves = np.array([feature.move for feature in features], dtype="U5")
        values = {j: _listed(table, j, f.values) for j, f in enumerate(features) if f.values is not None}
        category = kinds == "O"
        switches = category.copy()
        switches[list(values)] = True
        weight, missing_cost = setting("cost"), setting("missing_cost")
        unpriced = np.isnan(setting("fill_cost", np.nan)) & np.isinf(missing_cost) & (moves != "fixed")
        fill_cost = np.where(unpriced, weight * switches, setting("fill_cost", missing_cost))
        if threat.norm == "l0":
            missing_cost, fill_cost = np.where(np.isfinite([missing_cost, fill_cost]), weight, np.inf)
        storable = {dtype: _storable(dtype) for dtype in set(table.dtypes)}
        least, most = np.array([storable[dtype] for dtype in table.dtypes]).reshape(-1, 2).T
        lowest, highest = setting("min", least), setting("max", most)
        lowest, highest = np.where(kinds == "b", [np.maximum(lowest, 0), np.minimum(highest, 1)], [lowest, highest])
        by_size = unpriced & ~switches & (threat.norm != "l0")
        limits = cls(
            threat=threat,
            table=table,
            features=features,
            rises=(moves != "fixed") & ((moves != "down") | category),
            falls=(moves != "fixed") & ((moves != "up") | category),
            switches=switches | (threat.norm == "l0"),
            weight=weight,
            unit=setting("unit"),
            missing_cost=missing_cost,
            fill_cost=fill_cost,
            fill_origin=np.where(by_size, np.clip(0, lowest, highest), np.nan),
            lowest=np.where(switches, -np.inf, lowest),
            highest=np.where(switches, np.inf, highest),
            max_change=np.where(switches, np.inf, setting("max_change")),
            max_ratio=np.where(switches, np.inf, setting("max_ratio")),
            step=np.where(switches, 0, setting("step", np.isin(kinds, ["b", "i", "u"]))),
            values=values,
            rules=_rule_matrix(threat.rules, table),
        )
        return replace(limits, fill_origin=limits.stored(np.arange(len(weight)), limits.fill_origin))

    def with_levels(self, more: Mapping[int, Iterable[Any]]) -> Self:
        return replace(self, table=self.table.with_levels(more))

    def with_budget(self, budget: float | None) -> Self:
        return replace(self, threat=self.threat.replace(budget=budget))

    def frozen(self, columns: Sequence[int]) -> Self:
        """The same, except that some columns can no longer change."""
        free = ~np.isin(np.arange(len(self.weight)), columns)
        erase, fill = np.where(free, [self.missing_cost, self.fill_cost], np.inf)
        return replace(self, rises=self.rises & free, falls=self.falls & free, missing_cost=erase, fill_cost=fill)

    def repriced(self, columns: Sequence[int], factor: float) -> Self:
        factors = np.where(np.isin(np.arange(len(self.weight)), columns), factor, 1.0)
        weight, erase, fill = factors * [self.weight, self.missing_cost, self.fill_cost]
        return replace(self, weight=weight, missing_cost=erase, fill_cost=fill)

    def settings(self, column: int) -> dict[str, Any]:
        """What applies to a column, with what its dtype implies."""
        # An infinity is written as results.json holds it, so that stored settings compare equal to fresh ones.
        settings = {key: "inf" if value == np.inf else value for key, value in self.features[column].to_dict().items()}
        if column in self.table.levels:
            kept = {
                key: value
                for key, value in settings.items()
                if key not in NUMERIC_SETTINGS and value not in ("up", "down")
            }
            return {"category": True, **kept}
        implied = {"step": self.step[column] or np.inf, "min": self.lowest[column], "max": self.highest[column]}
        return {key: float(value) for key, value in implied.items() if np.isfinite(value)} | settings

    def column_costs(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The price of each entry's change."""
        before, after = self.blanks_as_nan(before), self.blanks_as_nan(after)
        with np.errstate(invalid="ignore", over="ignore"):
            costs = np.abs(after - before)
            odd = np.nonzero(~np.isfinite(costs)) if not np.isfinite(np.add.reduce(costs, None)) else None
            if self.switches.any():
                costs = np.where(self.switches, costs > 0, costs)
            for scale, by in self._scalings:
                scale(costs, by, out=costs)
        if odd is not None:
            old, new, columns = np.broadcast_to(before, after.shape)[odd], after[odd], odd[-1]
            moved = np.where(self.switches[columns], self.weight[columns], np.inf)
            with np.errstate(invalid="ignore", over="ignore"):
                sized = np.fmax(np.abs(new - self.fill_origin[columns]) * self.weight[columns] / self.unit[columns], 0)
            prices = [np.zeros(len(columns)), self.missing_cost[columns], self.fill_cost[columns] + sized]
            costs[odd] = np.select([~differs(old, new), np.isnan(new), np.isnan(old)], prices, moved)
        return costs

    @cached_property
    def second_blank(self) -> np.ndarray:
        """By column: the level that is a missing value too, as None is beside NaN. NaN where there is none."""
        positions = np.full(len(self.weight), np.nan)
        for j in self.table.either_blank:
            positions[j] = next((i for i, level in enumerate(self.table.levels[j]) if is_blank(level)), np.nan)
        return positions

    def blanks_as_nan(self, numbers: np.ndarray) -> np.ndarray:
        """The same numbers, with NaN for a missing value of either kind."""
        if np.isnan(self.second_blank).all():
            return numbers
        return np.where(numbers == self.second_blank, np.nan, numbers)

    def fillable(self, numbers: np.ndarray) -> np.ndarray:
        """By entry: whether it is missing and may be filled."""
        return np.isnan(self.blanks_as_nan(numbers)) & np.isfinite(self.fill_cost)

    def fill_range(self, columns: np.ndarray, budget: Any) -> tuple[np.ndarray, ...]:
        """The first and last value with which a budget can fill a blank in each column; NaN where there is none."""
        origin, fixed = self.fill_origin[columns], self.fill_cost[columns]
        with np.errstate(all="ignore"):
            reach = np.fmin(budget * self.unit[columns] / self.weight[columns], np.inf)
            reach = np.where(np.isfinite(fixed) & within(fixed, budget), reach, -np.inf)
            reach, origin = np.where(np.isnan(origin) & (reach >= 0), np.inf, reach), np.nan_to_num(origin)
            return self.legal_range(columns, origin - reach, origin + reach)

    def cost(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        costs = self.column_costs(before, after)
        if self.threat.norm == "linf":
            return costs.max(axis=1, initial=0.0)
        return np.sqrt(np.einsum("ij,ij->i", costs, costs)) if self.threat.norm == "l2" else costs.sum(axis=1)

    def allows(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Per row: are all changes legal, the rules kept and the budget met? `valid` is not asked."""
        legal = self._legal_moves(before, after) & self.keeps_rules(before, after)
        return legal if self.threat.budget is None else legal & within(self.cost(before, after), self.threat.budget)

    @cached_property
    def _scalings(self) -> list[tuple[np.ufunc, np.ndarray]]:
        """From the size of a change to its price. Each is a pass over every value, so those by 1 are left out."""
        both = (np.multiply, self.weight), (np.divide, np.where(self.switches, 1, self.unit))
        return [(scale, by) for scale, by in both if (by != 1).any()]

    @cached_property
    def step_ratios(self) -> np.ndarray:
        """Each step as a fraction. Three steps of 0.1 are 3 / 10, which is the 0.3 that people type; 3 * 0.1 is not."""
        steps, which = np.unique(self.step, return_inverse=True)
        return np.array([_as_ratio(step) for step in steps.tolist()], dtype=np.float64).reshape(-1, 2)[which]

    @cached_property
    def precision(self) -> np.ndarray:
        """The relative spacing of each column's floats."""
        spacing = {d: np.finfo(d if d.kind == "f" else np.float64).eps for d in set(self.table.dtypes)}
        return np.array([spacing[dtype] for dtype in self.table.dtypes], dtype=np.float64)

    @cached_property
    def long_integers(self) -> np.ndarray:
        """By column: whether it can hold whole numbers that float64 rounds."""
        return np.array([dtype.kind in "iu" and dtype.itemsize == 8 for dtype in self.table.dtypes], dtype=bool)

    def reach(self, numbers: np.ndarray) -> np.ndarray:
        """The largest move that each entry may make."""
        return np.fmin(self.max_change, self.max_ratio * np.abs(numbers))

    def rooms(
        self, numbers: np.ndarray, budget: Any, spare: float = 0.0, furthest: float = 1e30
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far down and up each entry can go within a budget, which may be by row. Limits widen by `spare`."""
        everyone, stepped = np.arange(len(self.weight)), np.flatnonzero(self.step > 0)
        lowest, highest = self.stored(everyone, self.lowest), self.stored(everyone, self.highest)
        for j, listed in self.values.items():
            lowest[j], highest[j] = listed[[0, -1]]
        with np.errstate(all="ignore"):
            flat = np.where(within(self.weight, budget), np.inf, 0)
            reach = np.fmin(np.where(self.switches, flat, budget * self.unit / self.weight), furthest)
            if np.isfinite(self.max_change).any() or np.isfinite(self.max_ratio).any():
                reach = np.minimum(reach, self.reach(numbers) * (1 + spare))
            rooms = np.subtract(numbers, lowest), np.subtract(highest, numbers)
            for room, side, may in zip(rooms, (-1, 1), (self.falls, self.rises), strict=True):
                np.minimum(room, reach * may, out=room)
                own, step = side * numbers[:, stepped], self.step[stepped]
                # A value counts as on a step if it is within the rounding that `allows` grants.
                end = own + room[:, stepped]
                blur = (8 * self.precision[stepped] + ROUNDING) * np.abs(end)
                room[:, stepped] = np.minimum(
                    np.floor((end + blur) / step) * step + blur * (spare > 0) - own, end - own
                )
                np.fmax(room, 0, out=room)
        return rooms

    def sliding_rooms(self, numbers: np.ndarray, budget: Any) -> tuple[np.ndarray, np.ndarray]:
        """The same, for moves along a gradient. A category has no such direction."""
        down, up = self.rooms(numbers, np.inf if budget is None else budget)
        down[:, list(self.table.levels)] = up[:, list(self.table.levels)] = 0
        return down, up

    @property
    def unit_moves(self) -> np.ndarray:
        """By column: the move that costs 1. Where any move costs the same, its whole range stands in for one."""
        span = self.highest - self.lowest
        for j, listed in self.values.items():
            span[j] = np.ptp(listed)
        unit = np.where(self.switches & (span > 0) & (span < np.inf), span, self.unit)
        return unit / np.where(self.weight > 0, self.weight, 1 / _FREE)

    def stored_towards(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Rows as their columns store them, rounded so that no move gets longer."""
        stored = after.copy()
        for dtype, here in self._narrow_floats(np.arange(len(self.weight))):
            old, new = (each if here.all() else each[:, here] for each in (before, after))
            nearest = new.astype(dtype)
            np.nextafter(nearest, old.astype(dtype), out=nearest, where=np.abs(nearest - old) > np.abs(new - old))
            stored[:, here] = nearest
        everyone = np.arange(len(self.weight))
        # Adding a move to a value can round past the end that the move was cut to.
        return np.where(
            stored == before,
            before,
            np.clip(stored, *(self.stored(everyone, end) for end in (self.lowest, self.highest))),
        )

    def legal_range(self, columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        """The first and last value in [low, high] that a change may give; NaN where there is none."""
        # A bound such as 0.1 is meant as the column would store it.
        low = self.stored_beside(columns, np.maximum(low, self.stored(columns, self.lowest[columns])), 1)
        high = self.stored_beside(columns, np.minimum(high, self.stored(columns, self.highest[columns])), -1)
        stepped = np.flatnonzero(self.step[columns] > 0)
        low[stepped] = self._step_beside(columns[stepped], low[stepped], 1)
        high[stepped] = self._step_beside(columns[stepped], high[stepped], -1)
        for j, listed in self.values.items():
            here = columns == j
            low[here] = np.append(listed, np.nan)[np.searchsorted(listed, low[here])]
            high[here] = np.append(listed, np.nan)[np.searchsorted(listed, high[here], "right") - 1]
        empty = ~(low <= high)
        return np.where(empty, np.nan, low), np.where(empty, np.nan, high)

    def stored(self, columns: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Numbers rounded to the precision of their columns."""
        numbers = numbers.copy()
        for dtype, here in self._narrow_floats(columns):
            with np.errstate(over="ignore"):
                numbers[here] = numbers[here].astype(dtype)
        return numbers

    def _narrow_floats(self, columns: np.ndarray) -> list[tuple[np.dtype, np.ndarray]]:
        narrow = [(np.dtype(kind), self.precision == np.finfo(kind).eps) for kind in (np.float16, np.float32)]
        return [(dtype, has[columns]) for dtype, has in narrow if has.any()]

    def stored_beside(self, columns: np.ndarray, numbers: np.ndarray, side: Any) -> np.ndarray:
        """The nearest value that the column can store, at or above (side 1) or below (side -1)."""
        nearest = self.stored(columns, numbers)
        for dtype, here in self._narrow_floats(columns):
            short = here & (side * nearest < side * numbers)
            towards = np.broadcast_to(side * np.inf, short.shape)[short]
            with np.errstate(over="ignore"):
                nearest[short] = np.nextafter(nearest[short].astype(dtype), towards.astype(dtype))
        return nearest

    def _multiples(self, columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
        ratios = self.step_ratios[columns]
        return self.stored(columns, counts * ratios[:, 0] / ratios[:, 1]) + 0.0

    def _step_beside(self, columns: np.ndarray, numbers: np.ndarray, side: int) -> np.ndarray:
        with np.errstate(over="ignore"):
            counts = np.round(numbers / self.step[columns])
            nearest = self._multiples(columns, counts)
            beside = np.where(side * nearest < side * numbers, self._multiples(columns, counts + side), nearest)
        # Far out, floats are coarser than the step, and each counts as a multiple.
        return np.where(np.isfinite(beside) & (side * beside >= side * numbers), beside, numbers)

    def _legal_moves(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        # Each test is a pass over the whole table, so only those that some column needs are made.
        everyone, changed = np.arange(len(self.weight)), differs(before, after)
        before, after = self.blanks_as_nan(before), self.blanks_as_nan(after)
        wrong = ~np.isfinite(after)
        if not (self.rises & self.falls).all():
            wrong |= ((after > before) & ~self.rises) | ((after < before) & ~self.falls)
        if np.isfinite(self.lowest).any() or np.isfinite(self.highest).any():
            wrong |= (after < self.stored(everyone, self.lowest)) | (after > self.stored(everyone, self.highest))
        with np.errstate(invalid="ignore", over="ignore"):
            if np.isfinite(self.max_change).any() or np.isfinite(self.max_ratio).any():
                wrong |= np.abs(after - before) > self.reach(before) * (1 + ROUNDING)
            if (discrete := (self.step > 0) | np.isin(everyone, list(self.values))).any():
                rows, columns = np.nonzero(changed & discrete)
                new = after[rows, columns]
                # Arithmetic may leave a multiple of the step a few bits off.
                blur = np.minimum(4 * self.precision[columns] * np.abs(new), self.step[columns] / 1000)
                wrong[rows, columns] |= np.isnan(self.legal_range(columns, new - blur, new + blur)[0])
        if (blanked := np.isnan(after)).any() | (filled := np.isnan(before)).any():
            wrong = np.where(blanked, filled | np.isinf(self.missing_cost), wrong | (filled & np.isinf(self.fill_cost)))
        return ~(wrong & changed).any(axis=1)

    def rule_values(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By row and rule: its left side, which must be at most 0, and the rounding in that. NaN if it has a blank."""
        values, noise = np.zeros((2, len(numbers), len(self.rules)))
        for i, rule in enumerate(self.rules):
            used = np.flatnonzero(rule[:-1])
            terms = np.where(np.isfinite(numbers[:, used]), numbers[:, used] * rule[used], np.nan)
            values[:, i], noise[:, i] = terms.sum(axis=1) + rule[-1], np.abs(terms) @ (2 * self.precision[used])
        return values, noise

    def breaks_rules(self, numbers: np.ndarray) -> np.ndarray:
        return np.greater(*self.rule_values(numbers)).any(axis=1)

    def keeps_rules(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """A rule that a row already breaks may not be broken further. One on a blank does not bind."""
        if len(self.rules) == 0:
            return np.ones(len(after), dtype=bool)
        (was, _), (now, noise) = self.rule_values(before), self.rule_values(after)
        with np.errstate(invalid="ignore"):
            change = np.nan_to_num(np.abs(after - before), posinf=0) @ np.abs(self.rules[:, :-1]).T
        return ~(now > np.fmax(was, 0) + noise + ROUNDING * change).any(axis=1)


def empty_text_columns(table: Table, threat: "Threat", others: Sequence[Table]) -> list[int]:
    """The columns that have only blanks, and for which the threat lists text or other rows hold some."""
    features = threat.features_of(table.names) if (empty := table.empty_columns) else []
    return [
        j
        for j in empty
        if any(isinstance(value, str) for value in features[j].values or ())
        or any(other.holds_text(table.names[j]) for other in others)
    ]


def _storable(dtype: np.dtype) -> tuple[float, float]:
    """The range of an integer dtype, where it is near enough to matter."""
    if dtype.kind not in "iu":
        return -np.inf, np.inf
    if dtype.itemsize < 4:
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return 0 if dtype.kind == "u" else -np.inf, np.inf


def _as_ratio(step: float) -> tuple[float, float]:
    ratio = Fraction(step).limit_denominator(10**9)
    return (ratio.numerator, ratio.denominator) if float(ratio) == step else (step, 1.0)


def _check_fit(table: Table, j: int, feature: Feature, named: bool) -> None:
    name = table.names[j]
    if j not in table.levels:
        if text := [value for value in feature.values or () if isinstance(value, str)]:
            raise ThreatError(f"Column {name!r} holds numbers, but its values list {text[0]!r}. Drop the quotes.")
        return
    held = {isinstance(level, str) for level in table.levels[j] if not is_blank(level)}
    if odd := [value for value in feature.values or () if held and isinstance(value, str) not in held]:
        raise ThreatError(
            f"Column {name!r} holds categories such as {table.levels[j][0]!r}, but its values list "
            f"{odd[0]!r}. Write them as the column does."
        )
    # The default covers columns of both kinds, so its numeric settings apply to the numbers alone.
    numeric = [key for key in NUMERIC_SETTINGS if key in feature.to_dict()]
    numeric += [f"move={feature.move!r}"] * (feature.move in ("up", "down"))
    if named and numeric:
        raise ThreatError(
            f"Column {name!r} holds categories, so {numeric[0]} has no meaning there. Drop it, "
            "or make the column numeric."
        )


def _listed(table: Table, j: int, values: Sequence[Any]) -> np.ndarray:
    if j in table.levels:
        position = {level: i for i, level in enumerate(table.levels[j])}
        return np.sort([float(position[value]) for value in values])
    dtype = table.dtypes[j] if table.dtypes[j].kind == "f" else np.float64
    return np.sort(np.array(values, dtype=dtype).astype(np.float64))


def _rule_matrix(rules: Sequence[str], table: Table) -> np.ndarray:
    position = {str(name): j for j, name in enumerate(table.names) if j not in table.levels}
    inequalities = [(rule, inequality) for rule in rules for inequality in parse_rule(rule)]
    matrix = np.zeros((len(inequalities), len(table.names) + 1))
    for row, (rule, inequality) in zip(matrix, inequalities, strict=True):
        row[-1] = inequality.constant
        for name, weight in inequality.weights.items():
            if name not in position:
                raise ThreatError(
                    f"The rule {rule!r} names {name!r}, which is no numeric column. {suggestion(name, position)}"
                )
            row[position[name]] = weight
    return matrix
