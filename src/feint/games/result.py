"""What `feint.play` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from feint.core.game import GameResult, solve_game
from feint.core.shown import Shown, html_table
from feint.games.cells import Cells
from feint.models.private_parts import EXPERIMENT_NOTE, is_private, without_epsilon

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNEQUAL_ALARMS, _ROUNDING = 0.02, 1e-12
_TIE_BREAKS = ("its losses have the least sum", "it makes the fewest errors with no attack")


@dataclass(frozen=True, repr=False, eq=False)
class PlayResult(Shown):
    """The outcome of a game. It holds against the listed attacks only.

    Attributes:
        table: A row for each cell: the `loss`, which is the mean cost of the `rows` that its `violation` counts, with
            a 95% interval; the rows that an attacker with the model left `undecided`; the shares of its rows
            `missed` and falsely flagged (`false_positive_rate`); for poison against a sanitizer, which `attacker` did
            worse, "naive" or "adaptive"; and the `error` if it failed.
        defenses: The names, in the order of the payoff's rows, and `attacks` of its columns.
        defender_mix: How often to put each defense in service.
        attacker_mix: How often the attacker does best to use each attack.
        value: The payoff that the defender's mix guarantees, and `value_interval` its 95% interval.
        pure_value: What the best single defense guarantees. An attacker who learns the draw holds any mix to this.
        best_defense: That defense. Of equals it is the one whose losses have the least sum, then the one with the
            fewest errors under no attack, and then the first.
        tied: The other defenses whose worst loss is the same.
        clean: By defense, with no attacker: `missed`, `false_positive_rate` and the `threshold`.
        models: By defense: the model that it trained on clean rows.
    """

    table: pd.DataFrame
    defenses: list[Any]
    attacks: list[Any]
    defender_mix: np.ndarray
    attacker_mix: np.ndarray
    value: float
    value_interval: tuple[float, float]
    pure_value: float
    best_defense: Any
    clean: pd.DataFrame
    models: dict[Any, Any]
    notes: list[str]
    tied: list[Any]

    @classmethod
    def of(cls, cells: Cells, notes: list[str]) -> Self:
        defenses, attacks = cells.defenses, list(cells.stakes)
        able = [name for name in defenses if any((name, attack) in cells.outcomes for attack in attacks)]
        working = [attack for attack in attacks if any((name, attack) in cells.outcomes for name in defenses)]
        game = solve_game(
            [[-cells.stakes[attack].loss(cells.wrong(name, attack)) for attack in working] for name in able]
        )
        defender, attacker = (
            dict(zip(able, game.defender_mix, strict=True)),
            dict(zip(working, game.attacker_mix, strict=True)),
        )
        clean = {name: [*np.mean(runs, axis=0), cells.served[name].threshold] for name, runs in cells.clean.items()}
        table = pd.DataFrame([cells.row(name, attack) for name in defenses for attack in attacks])
        rates = pd.DataFrame.from_dict(clean, "index", float, ["missed", "false_positive_rate", "threshold"])
        worst = dict(zip(able, game.payoff.min(axis=1), strict=True))
        equals = [name for name in able if worst[name] >= game.pure_value - _ROUNDING]
        best, *tied = sorted(equals, key=lambda name: _tie_breakers(table, rates, name))
        return cls(
            table=table,
            defenses=defenses,
            attacks=attacks,
            defender_mix=np.array([defender.get(name, 0.0) for name in defenses]),
            attacker_mix=np.array([attacker.get(name, 0.0) for name in attacks]),
            value=game.value + 0.0,
            value_interval=_value_interval(cells, defender, working),
            pure_value=game.pure_value + 0.0,
            best_defense=best,
            tied=tied,
            clean=rates,
            models={name: without_epsilon(each.model) for name, each in cells.served.items()},
            notes=notes + _notes(cells, table, rates, working),
        )

    @property
    def payoff(self) -> np.ndarray:
        """Minus the loss, with a row for each defense and a column for each attack. A cell that failed is NaN."""
        return 0.0 - self._matrix("loss")

    @property
    def payoff_interval(self) -> tuple[np.ndarray, np.ndarray]:
        return 0.0 - self._matrix("loss_ci_high"), 0.0 - self._matrix("loss_ci_low")

    @property
    def losses(self) -> pd.DataFrame:
        """The same matrix with its names, and with losses as positive numbers."""
        return pd.DataFrame(self._matrix("loss"), self.defenses, self.attacks)

    @property
    def verdict(self) -> str:
        shares = sorted(zip(self.defenses, self.defender_mix.tolist(), strict=True), key=lambda pair: -pair[1])
        played, (low, high) = [(name, share) for name, share in shares if share], self.value_interval
        loss = f"{0.0 - self.value:.3g} ({0.0 - high:.3g} to {0.0 - low:.3g})"
        if len(played) == 1 or self.value <= self.pure_value + _ROUNDING:
            advice = f"Use {self.best_defense}. Its worst loss against these attacks is {loss}, and no mix does better."
            return advice + self._qualifications()
        mix = ", ".join(f"{name} {100 * share:.3g}%" for name, share in played)
        doubt = " That difference may be chance." * (low <= self.pure_value)
        return (
            f"Use a secret mix: {mix}. Its worst loss against these attacks is {loss}. The best single defense, "
            f"{self.best_defense}, loses {0.0 - self.pure_value:.3g}, and is the choice if the attacker can tell "
            f"which is in service.{doubt}{self._qualifications()}"
        )

    def _qualifications(self) -> str:
        failed = [str(name) for name, losses in self.losses.items() if losses.isna().all()]
        left_out = f" That leaves out {', '.join(failed)}, which failed against every defense." * bool(failed)
        return self._tie() + self._worst_rates() + left_out

    def _tie(self) -> str:
        if not self.tied:
            return ""
        own, next_best = (_tie_breakers(self.table, self.clean, name) for name in (self.best_defense, self.tied[0]))
        reasons = [reason for reason, one, other in zip(_TIE_BREAKS, own, next_best, strict=True) if one < other]
        why = reasons[0] if reasons else "it is listed first"
        return f" It ties with {', '.join(map(str, self.tied))}, and is named because {why}."

    def _worst_rates(self) -> str:
        """A loss over all rows hides what happens to a rare class."""
        cells = self.table[[name == self.best_defense for name in self.table["defense"]]].dropna(subset="loss")
        if not (cells["violation"] == "both").any():
            return ""
        missed, flagged = cells["missed"].max(), cells["false_positive_rate"].max()
        rates = f"misses {missed:.1%} of the malicious rows, and flags {flagged:.1%} of the benign ones"
        return f" At worst, {self.best_defense} {rates}."

    @property
    def summary(self) -> dict[str, Any]:
        """As plain data."""
        mixes = {"defender_mix": (self.defenses, self.defender_mix), "attacker_mix": (self.attacks, self.attacker_mix)}
        return {
            "verdict": self.verdict,
            **{name: dict(zip(moves, mix.tolist(), strict=True)) for name, (moves, mix) in mixes.items()},
            **dict(zip(("value", "value_ci_low", "value_ci_high"), (self.value, *self.value_interval), strict=True)),
            "pure_value": self.pure_value,
            "best_defense": self.best_defense,
            "tied": self.tied,
            "payoff": self.payoff.tolist(),
            "cells": self.table.to_dict("records"),
            "clean": self.clean.to_dict("index"),
            "notes": self.notes,
        }

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A heat map of the payoffs, with each move's share beside its name."""
        ax = GameResult(self.payoff, self.defenses, self.attacks, self.defender_mix, self.attacker_mix).plot(ax)
        ax.set_title(f"Minus the loss. The defender's mix guarantees {self.value:.3g}")
        return ax

    def _matrix(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy(dtype=np.float64).reshape(len(self.defenses), len(self.attacks))

    def _printed(self) -> list[str]:
        return ["Losses:", self.losses.to_string(float_format="{:.3f}".format, na_rep="failed")]

    def _html(self) -> str:
        return html_table(self.losses, "{:.3f}", na_rep="failed")


def _tie_breakers(table: pd.DataFrame, clean: pd.DataFrame, defense: Any) -> tuple[float, float]:
    """In the order of `_TIE_BREAKS`. A cell that failed counts as the largest loss of any."""
    losses = table["loss"].fillna(table["loss"].max())[[name == defense for name in table["defense"]]]
    errors = clean["missed"][defense] + clean["false_positive_rate"][defense]
    return round(float(losses.sum()), 12), round(float(errors), 12)


def _value_interval(cells: Cells, mix: dict[Any, float], attacks: list[Any]) -> tuple[float, float]:
    """From the cells' own. Each side picks its moves partly for their luck, which Bonferroni's rule allows for."""
    down, up = (ndtri(0.025 / len(moves)) / ndtri(0.025) for moves in (attacks, mix))
    ends = np.zeros((len(attacks), 2))
    for place, attack in enumerate(attacks):
        stake = cells.stakes[attack]
        for name, share in mix.items():
            loss, low, high, _ = cells.figures(name, attack) if (name, attack) in cells.outcomes else [stake.worst] * 4
            ends[place] += share * np.clip(
                [loss - down * (loss - low), loss + up * (high - loss)], 0, stake.costs.max()
            )
    low, high = ends.max(axis=0).tolist()
    return 0.0 - high, 0.0 - low


def _notes(cells: Cells, table: pd.DataFrame, clean: pd.DataFrame, working: list[Any]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for (defense, attack), why in cells.failures.items():
        by_reason.setdefault(why, []).append(f"{attack} against {defense}")
    notes = [f"Failed: {', '.join(names)}. {why}" for why, names in by_reason.items()]
    if notes:
        notes.append("A cell that failed counts as a total loss. An attack that failed everywhere is left out.")
    for name in (name for name, each in cells.served.items() if each.unhardened):
        notes.append(f"Hardening did not help {name} on the clean training rows, so that is the plain learner.")
    if any(is_private(each.model) for each in cells.served.values()):
        notes.append(EXPERIMENT_NOTE)
    if len(open_ := table[table["undecided"] > 0]):
        where = ", ".join(f"{row.undecided:,.0f} in {row.attack} against {row.defense}" for row in open_.itertuples())
        notes.append(f"Some rows were neither evaded nor proved safe, so the loss may be higher: {where}.")
    if {cells.aims[attack] for attack in working} == {"integrity"} and np.ptp(
        clean["false_positive_rate"]
    ) > _UNEQUAL_ALARMS:
        notes.append(
            f"No attack counts false alarms, and those run from {clean['false_positive_rate'].min():.1%} to "
            f"{clean['false_positive_rate'].max():.1%}, so a defense can win by flagging more. Compare at one rate "
            "with fpr=, or add the attack 'none'."
        )
    return notes
