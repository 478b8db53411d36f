"""The best way to split the attack's points among the rounds of a ball that keeps every point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, poisoning_card
from feint.core.compiling import cached_njit
from feint.core.errors import FeintError
from feint.core.validation import check_counts, number, whole_number
from feint.poisoning.media.hypersphere.bounds import displacement_bound, effort_bound
from feint.poisoning.media.hypersphere.pull import Field, Pull
from feint.poisoning.media.stage import Stage


def best_batches(points: int, rounds: int | None = None, clean: float = 0) -> list[int]:
    """The whole batch sizes that move the ball furthest. The mass behind the centre grows about geometrically."""
    points, clean = whole_number("points", points, least=1), number("clean", clean, least=0, error=FeintError)
    if rounds is None or (rounds := whole_number("rounds", rounds, least=1)) >= points:
        return [1] * points  # splitting a batch always gains
    # By the number of spare points spent: those beyond the one that each round must have.
    spare, choices = np.arange(points - rounds + 1.0), []
    moved = (1 + spare) / (clean + 1 + spare)
    for done in range(1, rounds):
        mass = clean + done + spare
        choices.append(before := _best_before(moved, mass))
        moved = moved[before] + 1 - mass[before] / (mass + 1)
    spent = [points - rounds]
    for before in reversed(choices):
        spent.append(int(before[spent[-1]]))
    return (np.diff(spent[::-1], prepend=0) + 1).tolist()


@cached_njit
def _best_before(moved: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """For each i, the k <= i with the greatest moved[k] - mass[k] / (mass[i] + 1).

    It lies on the upper hull of the points (mass, moved), and moves right as i grows.
    """
    best, hull = np.empty(len(mass), np.int32), np.empty(len(mass), np.int32)
    first = last = 0
    for i in range(len(mass)):
        while last - first > 1:
            a, b = hull[last - 2], hull[last - 1]
            if (moved[b] - moved[a]) * (i - b) > (moved[i] - moved[b]) * (b - a):
                break
            last -= 1
        hull[last] = i
        last += 1
        while last - first > 1:
            a, b = hull[first], hull[first + 1]
            if (moved[b] - moved[a]) * (mass[i] + 1) <= b - a:
                break
            first += 1
        best[i] = hull[first]
    return best


@dataclass(frozen=True)
class OptimalSchedule(Pull):
    """Attributes:
    rounds: How often the detector retrains. With None it does so after every point.
    """

    rounds: int | None = 10

    card: ClassVar[Card] = poisoning_card(
        "optimal-schedule",
        "Puts growing batches on the ball's boundary, sized to move it furthest in the rounds allowed",
        "targeted",
        "Barreno et al. (2006)",
        "hypersphere",
        "targets",
    )

    def __post_init__(self) -> None:
        if self.rounds is not None:
            check_counts(self, "rounds")

    def obstacle(self, stage: Stage) -> str | None:
        if (reason := super().obstacle(stage)) or stage.recipe.window == "keep-all":
            return reason
        return "Its schedule is for a ball that keeps every point. For a finite window, use boundary-drag."

    def stream(self, field: Field, stage: Stage) -> Iterator[tuple[np.ndarray, bool]]:
        for size in best_batches(stage.count, self.rounds, field.ball.mass_):
            field.ball.learn(rows := np.tile(field.foremost(), (size, 1)))
            yield rows, True

    def notes(self, stage: Stage) -> list[str]:
        ball = stage.fit(stage.X, None)
        gap = max(float(-ball.decision_function(stage.targets)[0]) / (ball.radius_ or 1), 0)
        most, least = (
            displacement_bound(stage.count, self.rounds, ball.mass_),
            effort_bound(gap, self.rounds, ball.mass_),
        )
        need = f"takes at least {least:,.1f} points" if np.isfinite(least) else "no number of points can close"
        return [
            f"In these rounds, no attack with {stage.count:,} points moves the ball more than {most:.3f} radii. The "
            f"target starts {gap:.3f} radii outside it, which {need}."
        ]
