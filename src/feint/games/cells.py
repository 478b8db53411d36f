"""A game's cells, as they are filled in."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feint.core.metrics import mean_interval
from feint.games.attackers import Outcome
from feint.games.defenders import Deployed
from feint.games.losses import Stake


@dataclass(frozen=True)
class Cells:
    """Each list has an entry for each run."""

    defenses: list[Any]
    stakes: dict[Any, Stake]  # by attack
    aims: dict[Any, str]
    served: dict[Any, Deployed] = field(default_factory=dict)  # in the first run
    clean: dict[Any, list[tuple[float, float]]] = field(default_factory=dict)  # the rates of misses and false alarms
    outcomes: dict[tuple[Any, Any], list[Outcome]] = field(default_factory=dict)
    failures: dict[tuple[Any, Any], str] = field(default_factory=dict)

    def add(self, defense: Any, attack: Any, found: list[Outcome]) -> None:
        """A run counts as the worst of its outcomes."""
        worst = max(found, key=lambda each: self.stakes[attack].loss(each.wrong))
        self.outcomes.setdefault((defense, attack), []).append(worst)

    def fail(self, defense: Any, attack: Any, why: str) -> None:
        self.failures.setdefault((defense, attack), why)
        self.outcomes.pop((defense, attack), None)

    def wrong(self, defense: Any, attack: Any) -> np.ndarray:
        """By row: the share of the runs that misjudged it. A cell that failed counts as lost."""
        if (runs := self.outcomes.get((defense, attack))) is None:
            return np.ones(len(self.stakes[attack].rows))
        return np.mean([each.wrong for each in runs], axis=0)

    def row(self, defense: Any, attack: Any) -> dict[str, Any]:
        row = {
            "defense": defense,
            "attack": attack,
            "violation": self.aims[attack],
            "rows": len(self.stakes[attack].rows),
        }
        runs = self.outcomes.get((defense, attack), [])
        figures = self.figures(defense, attack) if runs else (np.nan,) * 4
        row |= dict(zip(("loss", "loss_ci_low", "loss_ci_high", "undecided"), figures, strict=True))
        rates = self.stakes[attack].rates(self.wrong(defense, attack))
        row |= rates if runs else dict.fromkeys(rates, np.nan)
        row["attacker"] = " or ".join(sorted({each.attacker for each in runs}))
        return row | {"error": self.failures.get((defense, attack), "")}

    def figures(self, defense: Any, attack: Any) -> tuple[float, ...]:
        stake, runs, wrong = self.stakes[attack], self.outcomes[defense, attack], self.wrong(defense, attack)
        loss, (low, high) = stake.loss(wrong), stake.interval(wrong)
        reach = mean_interval(np.array([stake.loss(each.wrong) for each in runs]))[1] - loss if len(runs) > 1 else 0
        return loss, *stake.widened(loss, low, high, reach), max(each.undecided for each in runs)
