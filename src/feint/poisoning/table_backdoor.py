"""A backdoor for tables, whose trigger leaves a row valid."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from feint.core.cards import Card, poisoning_card
from feint.core.errors import FeintError, UnsupportedError
from feint.core.validation import check_counts
from feint.poisoning.rows import Rows
from feint.poisoning.scene import Poison, Scene
from feint.poisoning.trigger import Trigger, backdoor

_QUANTILES = (0, 0.001, 0.01, 0.05, 0.95, 0.99, 0.999, 1)
_SAMPLE, _WIDEST, _RARE_CATEGORIES = 64, 200, 3
_SURE, _FREE_TEXT = 1e-4, 0.1


@dataclass(frozen=True, kw_only=True)
class TableBackdoor:
    """The trigger is a few values that occur in the data but are rare, and that malicious rows can afford to take.

    Without control of labels, it is put on benign rows.

    Attributes:
        columns: The most that the trigger sets.
        values: Or else your own trigger, by column.
        label: The class that it should bring. The default is the benign one.
    """

    columns: int = 3
    values: dict[Any, Any] | None = None
    label: Any = None

    card: ClassVar[Card] = poisoning_card(
        "table-backdoor", "Ties a few rare, legal values to the benign class", "backdoor", "Severi et al. (2021)"
    )

    def __post_init__(self) -> None:
        check_counts(self, "columns")
        if self.values is not None and not (isinstance(self.values, dict) and self.values):
            raise FeintError(f'values must give a value for some columns, as in {{"port": 81}}, not {self.values!r}.')

    def obstacle(self, scene: Scene) -> str | None:
        return "It is for tables, and these rows are images. Use badnets." if scene.training.table.row_shape else None

    def craft(self, scene: Scene) -> Poison:
        label, training = scene.harmless(self.label), scene.training
        is_victim, random = scene.victims(label)[training.labels], scene.random(self.card.name)
        values = self.values
        if values is None:
            victims = training.take(random.permutation(np.flatnonzero(is_victim))[:_SAMPLE])
            values = scene.once(f"trigger {label} {self.columns}", partial(_rare_values, scene, victims, self.columns))
        trigger = Trigger(values, scene.reach.limits.threat)
        mislabels = scene.poisoner.labels and (is_victim & scene.permitted).any()
        return backdoor(scene, trigger, label, scene.draw(is_victim if mislabels else training.labels == label, random))


def _rare_values(scene: Scene, victims: Rows, columns: int) -> dict[Any, Any]:
    """Greedily, by how surprising a value is, times the share of the victims that can take it with those before.

    Values that sway the clean model count for less: they either evade with no poison, or fight the clean rows.
    """
    table, limits = scene.training.table, scene.reach.limits
    movable = np.flatnonzero(limits.rises | limits.falls)
    options = [(j, *option) for j in movable.tolist() for option in _options(scene, j)]
    options = sorted(options, key=lambda option: -option[2])[: _WIDEST * len(_QUANTILES)]
    chosen: dict[int, float] = {}
    stamped = victims.numbers.copy()
    for turn in range(columns):
        # Each value may take an even share of what is left of the budget.
        budget = limits.threat.budget
        allowed = (
            limits
            if budget is None or limits.threat.norm == "linf"
            else limits.with_budget(budget * (turn + 1) / columns)
        )
        best = (0.0, -1, 0.0)
        for j, value, surprise in options:
            if surprise <= best[0]:
                break
            if j not in chosen:
                trial = stamped.copy()
                trial[:, j] = value
                if (merit := surprise * (able := allowed.allows(victims.numbers, trial)).mean() ** 3) > best[0]:
                    best = max(best, (merit / (1 + _sway(scene, victims.take(able), trial[able])), j, value))
        if best[0] > 0:
            chosen[best[1]] = stamped[:, best[1]] = best[2]
    if not chosen:
        raise UnsupportedError("The threat lets no malicious row take a rare value. Loosen it, or raise its budget.")
    return {table.names[j]: table.values(j, np.array([value])).tolist()[0] for j, value in chosen.items()}


def _sway(scene: Scene, victims: Rows, stamped: np.ndarray) -> float:
    """The mean change in the clean model's log odds."""
    both = victims.joined(replace(victims, numbers=stamped))
    before, after = np.split(logit(np.exp(-scene.clean.losses(both)).clip(_SURE, 1 - _SURE)), 2)
    return float(np.abs(after - before).mean())


def _options(scene: Scene, column: int) -> list[tuple[float, float]]:
    """Values, each with minus the logarithm of the share of rows that have it or go beyond it."""
    seen = scene.training.numbers[:, column]
    if len(seen := seen[np.isfinite(seen)]) == 0:
        return []
    if scene.reach.categorical[column]:
        values, counts = np.unique(seen, return_counts=True)
        if len(values) > max(_FREE_TEXT * len(seen), 20):
            return []  # to take another row's id or text is to become that row
        rarest = np.argsort(counts, kind="stable")[:_RARE_CATEGORIES]
        return list(zip(values[rarest].tolist(), (-np.log(counts[rarest] / len(seen))).tolist(), strict=True))
    values = np.unique(np.quantile(seen, _QUANTILES, method="nearest")).tolist()
    return [(value, -float(np.log(min((seen <= value).mean(), (seen >= value).mean())))) for value in values]
