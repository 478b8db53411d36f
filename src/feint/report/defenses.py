"""How each sanitizer did against one harm, judged by the worse of its attackers."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from feint.core.record import Poisoning, Record
from feint.report.harms import RATE_NAMES, Harm, Kind, rises_of

_MEASURES: dict[Kind, str] = {
    "backdoor": "added_success",
    "aimed": "added_success",
    "missed": "added_missed",
    "alarms": "added_false_positive_rate",
}


class Rise(NamedTuple):
    size: float
    kind: Kind
    attack: str


@dataclass(frozen=True)
class Trial:
    defense: str
    rise: float  # that is left of the harm
    undefended: float
    tolerance: float
    other: Rise | None = None  # the largest other rise behind it, in misses or false alarms, under any attack
    faced_adaptive: bool = False

    @property
    def stops(self) -> bool:
        return self.rise < min(self.tolerance, self.undefended)

    @property
    def helps(self) -> bool:
        """Retraining varies too, so a defense that does not stop the harm must take the tolerance off it."""
        return self.stops or self.undefended - self.rise >= self.tolerance

    @property
    def rank(self) -> tuple[bool, float]:
        """Of those that stop the harm, the best leaves the least other harm."""
        return not self.stops, max(self.rise, self.other.size) if self.stops and self.other else self.rise


def trials_against(record: Record, harm: Harm) -> list[Trial]:
    """The best first."""
    assert record.poisoning
    fraction = harm.defended_at(record.summary["poisoning"]["fraction"])
    trials = _from_table(record.poisoning, harm, fraction) or _from_curves(record.poisoning, harm, fraction)
    return sorted(trials, key=lambda each: each.rank)


def _from_table(poisoning: Poisoning, harm: Harm, fraction: float) -> list[Trial]:
    left: dict[str, float] = {}
    others: dict[str, list[Rise]] = defaultdict(list)
    for row, (kind, measure) in product(poisoning.defenses, _MEASURES.items()):
        if row.fraction != fraction or (size := getattr(row, measure)) is None:
            continue
        if (row.attack, kind) == (harm.curve.attack, harm.kind):
            left[row.defense] = max(size, left.get(row.defense, size))
        elif kind in RATE_NAMES:
            others[row.defense].append(Rise(size, kind, row.attack))
    if (undefended := left.pop("none", None)) is None:
        return []
    return [
        Trial(defense, rise, undefended, harm.tolerance, max(others[defense], default=None), faced_adaptive=True)
        for defense, rise in left.items()
    ]


def _from_curves(poisoning: Poisoning, harm: Harm, fraction: float) -> list[Trial]:
    """Some stored results hold only one defense, and an attacker who ignores it."""
    return [
        Trial(poisoning.defense, left, harm.rises[fraction], harm.tolerance)
        for curve in poisoning.curves
        if poisoning.defense and curve.defended and curve.attack == harm.curve.attack
        if (left := rises_of(curve, harm.kind).get(fraction)) is not None
    ]
