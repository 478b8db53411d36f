"""Every poisoning attack at every fraction, over several seeds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from feint.core.errors import ModelError
from feint.core.masking import own_words
from feint.core.metrics import mean_interval
from feint.core.record import Estimate, HarmCurve
from feint.core.workers import Progress, spread
from feint.defenses.sanitizers.guard import outcome
from feint.poisoning.exam import Exam
from feint.poisoning.rows import Rows
from feint.poisoning.runner import crafted
from feint.poisoning.scene import Scene

_RATES = ["added_missed", "added_false_positive_rate"]
_HALVINGS, _FLOOR = 3, 16


@dataclass(frozen=True)
class Campaign:
    settings: list[tuple[Scene, Exam]]  # one for each seed, with its own clean model
    attacks: dict[str, Any]
    n_jobs: int

    @classmethod
    def of(cls, scene: Scene, test: Rows, seeds: int, attacks: dict[str, Any]) -> Self:
        first = replace(scene, n_jobs=1)
        others = [replace(first, seed=scene.seed + each, cache={}) for each in range(1, seeds)]
        scenes = [first, *spread(_prepared, others, scene.n_jobs, 2 * scene.clean.seconds)]
        return cls([(each, Exam.set_by(each.clean, test, each.policy)) for each in scenes], attacks, scene.n_jobs)

    def run(
        self, fractions: Sequence[float], names: Sequence[str] | None = None, progress: Progress = lambda done: None
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """A row for each attack, fraction and seed. And by attack, why any found that it could not run."""
        jobs = list(product(names or self.attacks, range(len(self.settings))))
        seconds = len(fractions) * self.settings[0][0].clean.seconds
        keys = [f"poisoning {job} {fractions}" for job in jobs]
        results = spread(partial(_runs, self, fractions), jobs, self.n_jobs, seconds, progress, keys)
        failed = {job[0]: result for job, result in zip(jobs, results, strict=True) if isinstance(result, str)}
        rows = [row for job, result in zip(jobs, results, strict=True) if job[0] not in failed for row in result]
        return pd.DataFrame(rows), failed

    def breaking_fraction(self, runs: pd.DataFrame, tolerance: float) -> tuple[float, str | None]:
        """The smallest found to break the detector, narrowed by bisection, and its attack. Infinite if none does."""
        harms = _worst_rises(runs)
        if (broken := harms[harms >= tolerance]).empty:
            return math.inf, None
        high = broken.index.get_level_values("fraction").min()
        name = broken.xs(high, level="fraction").idxmax()
        one_row = 1 / len(self.settings[0][0].training)
        low = max((each for each in runs["fraction"] if each < high), default=max(high / _FLOOR, one_row))
        for _ in range(_HALVINGS):
            middle = max(float(f"{math.sqrt(low * high):.2g}"), one_row)
            trial, _ = self.run([middle], [name])
            low, high = (
                (low, min(middle, high)) if len(trial) and _worst_rises(trial).max() >= tolerance else (middle, high)
            )
        return float(high), name


def curves_of(runs: pd.DataFrame) -> list[HarmCurve]:
    curves = []
    for (attack, defended), own in runs.groupby(["attack", "defended"], sort=False):
        groups = own.groupby("fraction")
        measures = [
            name
            for name in ("added_error", *_RATES, "success", "clean_success")
            if name in own and own[name].notna().any()
        ]
        estimates = {name: [_estimate(values.dropna().to_numpy()) for _, values in groups[name]] for name in measures}
        facts = {"attack": attack, "defended": defended, "has_trigger": own["has_trigger"].any()}
        curves.append(HarmCurve.model_validate(facts | estimates | {"fractions": list(groups.groups)}))
    return curves


def _estimate(values: np.ndarray) -> Estimate:
    low, high = mean_interval(values)
    return Estimate(mean=values.mean() if len(values) else 0.0, low=max(low, -1), high=min(high, 1))


def _worst_rises(runs: pd.DataFrame) -> pd.Series:
    """By attack and fraction: the largest mean rise, of misses, of false alarms or of the attack's success."""
    rises = with_added_success(runs)
    return rises.groupby(["attack", "fraction"])[list(rises.filter([*_RATES, "added_success"]))].mean().max(axis=1)


def with_added_success(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.assign(added_success=runs["success"] - runs["clean_success"]) if "success" in runs else runs


def _prepared(scene: Scene) -> Scene:
    _ = scene.clean
    return scene


def _runs(campaign: Campaign, fractions: Sequence[float], job: tuple[str, int]) -> Any:
    name, (scene, exam) = job[0], campaign.settings[job[1]]
    attack = campaign.attacks[name]
    rows = []
    for fraction in fractions:
        here = replace(scene, fraction=fraction)
        try:
            poison = crafted(attack, here, name)
            facts = {"attack": name, "fraction": fraction, "has_trigger": poison.trigger is not None, "run": job[1]}
            rows.append(facts | {"defended": False} | outcome(here, exam, poison, None))
        except ModelError as error:
            return own_words(error)
    return rows
