"""The figures that both the grid and the findings rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from feint.core.record import HarmCurve, Record
from feint.report.wording import percent, points

Kind = Literal["backdoor", "aimed", "missed", "alarms"]
"""What rises. "aimed" is the success of an attack that has an aim and no trigger."""

RATE_NAMES: dict[Kind, str] = {"missed": "misses", "alarms": "false alarms"}
_NOTICEABLE = 0.01


def caught_shares(record: Record) -> tuple[float, float]:
    """Of all malicious rows, the shares that are caught today and can evade, and that are undecided."""
    assert record.evasion
    figures, status = record.summary["evasion"], record.evasion.rows.status
    if "budget" in figures:
        return figures["evaded"], figures["open"]
    return (status.count("exact") + status.count("bounded")) / len(status), status.count("unknown") / len(status)


@dataclass(frozen=True, eq=False)
class Harm:
    """What one attack does to one measure. A rise is a mean over seeds, above the model with no poison."""

    curve: HarmCurve
    kind: Kind
    rises: dict[float, float]  # by poisoned fraction
    tolerance: float

    @property
    def rise(self) -> float:
        """The largest."""
        return max(self.rises.values())

    @property
    def breaks(self) -> bool:
        return self.rise >= self.tolerance

    @property
    def least(self) -> float:
        """The least fraction that breaks the detector, or else the one that comes nearest."""
        return min(fraction for fraction, rise in self.rises.items() if rise >= min(self.tolerance, self.rise))

    @property
    def headlines(self) -> list[float]:
        """The least fraction, and the one with the largest rise if that is a point or more above it."""
        peak = max(self.rises, key=self.rises.__getitem__)
        return [self.least] + [peak] * (self.rise - self.rises[self.least] >= _NOTICEABLE)

    def success(self, fraction: float) -> float:
        """For an attack with an aim: the share of those rows that get through."""
        return self.curve.success[self.curve.fractions.index(fraction)].mean

    def defended_at(self, reference: float) -> float:
        """The fraction at which defenses are tried: the summary's, unless there is nothing there to stop."""
        return reference if self.rises.get(reference, 0) >= self.tolerance else self.least


def size_of(harm: Harm, fraction: float) -> str:
    """A rate's rise in points, or the share of the aimed rows that get through."""
    return f"{points(harm.rises[fraction])[1:]} points" if harm.kind in RATE_NAMES else percent(harm.success(fraction))


def worst_harms(curves: Sequence[HarmCurve], tolerance: float, *kinds: Kind) -> list[Harm]:
    """The attack with the largest rise, after any that breaks the detector with less poison, or harder with as much."""
    harms = [
        Harm(curve, kind, rises, tolerance)
        for curve in curves
        for kind in kinds
        if not curve.defended and (rises := rises_of(curve, kind))
    ]
    if not harms:
        return []
    largest = max(harms, key=lambda harm: (harm.rise, -harm.least))
    to_beat = largest.least, -largest.rises[largest.least] - _NOTICEABLE
    sooner = [harm for harm in harms if harm.breaks and (harm.least, -harm.rises[harm.least]) < to_beat]
    return [*sorted(sooner, key=lambda harm: (harm.least, -harm.rises[harm.least]))[:1], largest]


def breaks(curves: Sequence[HarmCurve], tolerance: float) -> list[Harm]:
    """Those that get a finding."""
    return [harm for kind in get_args(Kind) for harm in worst_harms(curves, tolerance, kind) if harm.breaks]


def poison_breaks(record: Record) -> list[Harm]:
    return breaks(record.poisoning.curves, record.summary["poisoning"]["tolerance"]) if record.poisoning else []


def breaking_point(record: Record) -> tuple[float, str | None]:
    """The least fraction that breaks the detector, and its attack. A stored summary may have left backdoors out."""
    assert record.poisoning
    found = [(record.summary["poisoning"]["breaking_fraction"], record.poisoning.breaking_attack)]
    return min(found + [(harm.least, harm.curve.attack) for harm in poison_breaks(record)], key=lambda pair: pair[0])


def rises_of(curve: HarmCurve, kind: Kind) -> dict[float, float]:
    """By fraction. Empty if the attack has no such measure."""
    if kind in RATE_NAMES:
        rises = [each.mean for each in (curve.added_missed if kind == "missed" else curve.added_false_positive_rate)]
    elif curve.has_trigger == (kind == "backdoor"):
        rises = [after.mean - before.mean for after, before in zip(curve.success, curve.clean_success, strict=False)]
    else:
        rises = []
    return dict(zip(curve.fractions, rises, strict=False))
