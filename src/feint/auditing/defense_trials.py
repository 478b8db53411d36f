"""Every sanitizer against each of an audit's poisoning attacks, naive and adaptive."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from feint.auditing.harm_curves import Campaign, with_added_success
from feint.auditing.subject import Stages
from feint.core.masking import own_words
from feint.core.record import Defended
from feint.defenses.sanitizers.catalog import all_that_apply
from feint.defenses.sanitizers.guard import guards_for
from feint.defenses.sanitizers.method import Case
from feint.defenses.sanitizers.trial import NO_DEFENSE, Challenge, tried
from feint.poisoning.catalog import ATTACKS
from feint.poisoning.rows import Rows
from feint.poisoning.runner import crafted


@dataclass(frozen=True)
class DefenseTrials:
    runs: pd.DataFrame  # a row for each attack, fraction, defense and attacker
    not_run: dict[str, str]

    @classmethod
    def of(
        cls, campaign: Campaign, runs: pd.DataFrame, wanted: list[tuple[str, float]], trusted: Rows, stage: Stages
    ) -> Self:
        """`wanted` lists attacks, each with a fraction. They are tried as in the first of the campaign's `runs`."""
        scene, exam = campaign.settings[0]
        scene = replace(scene, n_jobs=campaign.n_jobs)
        sanitizers, not_run = all_that_apply(Case(scene.learner, scene.training, trusted))
        progress = stage("Trying defenses against poisoning", len(wanted) * len(sanitizers))
        # An audit stores the reasons, and a library's may quote a training row.
        guards, failed = guards_for(sanitizers, scene, trusted, own_words)
        first = runs[runs["run"] == 0].drop(columns=["run", "defended"]).set_index(["attack", "fraction"])
        challenges = []
        for name, share in wanted:
            # The naive attacker keeps to the strategy that was rehearsed, and the adaptive one rehearses anew.
            naive = crafted(campaign.attacks[name], replace(scene, fraction=share), name)
            challenges.append(Challenge(ATTACKS[name](), share, naive, first.loc[name, share].to_dict()))
        tables = []
        for (name, share), trial in zip(
            wanted, tried(scene, exam, challenges, guards, progress, own_words), strict=True
        ):
            facts = {"attack": name, "fraction": share, "has_trigger": first["has_trigger"][name, share]}
            tables.append(trial.table.reset_index().assign(**facts))
            failed |= {f"{defense} against {name}": why for defense, why in trial.not_run.items()}
        return cls(pd.concat(tables, ignore_index=True), not_run | failed)

    def best(self, fraction: float) -> str | None:
        """The defense behind which the worst attacker of all adds the least balanced error. None if none helps."""
        runs = self.runs[self.runs["fraction"] == fraction]
        errors = runs.groupby(["defense", "attack"], sort=False)["added_balanced_error"].max().unstack(sort=False)
        name = errors.dropna().max(axis=1).idxmin()
        return None if name == NO_DEFENSE else name

    def behind(self, defense: str, fraction: float) -> pd.DataFrame:
        """A row for each attack. Each figure is that of the attacker who does worse by it."""
        runs = self.runs[(self.runs["defense"] == defense) & (self.runs["fraction"] == fraction)]
        return runs.groupby("attack", sort=False).max(numeric_only=True).reset_index().assign(defended=True)

    @property
    def records(self) -> list[Defended]:
        runs = with_added_success(self.runs).fillna({"poison_caught": 0, "clean_lost": 0})
        return [Defended(**row.dropna()) for _, row in runs.iterrows()]
