"""Puts models to held-out rows, with no attacker and with one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feint.core.containers import plain_container, take_rows
from feint.core.thresholds import threshold_at
from feint.defenses.evasions import attack, has_proofs, job_for
from feint.defenses.method import Task
from feint.defenses.operating_point import Scale
from feint.defenses.repeats import Sample
from feint.defenses.scoring import aim_of, flagged
from feint.evasion.plan import check_proofs

_WORK = 2e7  # for one row of a tree ensemble: a tenth of a second or so
_REFERENCE_ROWS, _TAUGHT_ROWS = 1000, 2000


@dataclass(frozen=True)
class Fold:
    """What the methods learn from, and the rows that judge them."""

    task: Task
    benign: Any
    malicious: Any
    sample: Sample


@dataclass(frozen=True)
class Trial:
    """One recipe's results on the held-out rows of every fold, end to end."""

    sample: Sample
    false_alarms: np.ndarray  # by benign row
    caught: np.ndarray  # by malicious row
    unbeaten: np.ndarray  # by attacked row: it is caught, and no evasion was found
    proved: np.ndarray | None  # the same, and none exists; None if the model has no proofs
    threshold: float | None = None  # None if the model was judged by its own decisions
    scale: Scale | None = None  # of the threshold and the scores
    scores: tuple[np.ndarray, np.ndarray] | None = None  # of the benign rows, and of the malicious
    taught: Sequence[np.ndarray] = ()  # by fold: the scores of some rows that its model learnt from
    withdrawal: str | None = None  # why its proofs were withdrawn, if they were

    def share(self, outcome: np.ndarray) -> float:
        """Of all the malicious rows, from an outcome by attacked row. It is never more than the share caught."""
        weights = self.sample.weights
        caught = weights[self.caught[self.sample.attacked]].sum()
        return float(self.caught.mean() * (weights[outcome].sum() / caught)) if caught else 0.0


def rows_of(X: Any, positions: np.ndarray) -> Any:
    source, export = plain_container(X)
    return export(take_rows(source, positions))


def taught_rows(task: Task) -> Any:
    return rows_of(task.X, np.unique(np.linspace(0, len(task.y) - 1, _TAUGHT_ROWS).astype(np.int64)))


def scale_of(models: Sequence[Any], folds: Sequence[Fold]) -> Scale | None:
    return Scale.of(models[0], taught_rows(folds[0].task), folds[0].task.goal)


def judge(models: Sequence[Any], folds: Sequence[Fold], scale: Scale | None, queries: int | None) -> Trial:
    """Each model is of one fold. Given a scale, they share the threshold that flags the task's rate of benign rows."""
    if scale is None:
        return judge_at(models, folds, None, queries)
    scored = scores_of(models, folds, scale)
    threshold = threshold_at(folds[0].task.fpr, scored["scores"][0], math.inf)
    if scale.by_lead:
        served = [scale.served(m, threshold, taught_rows(fold.task)) for m, fold in zip(models, folds, strict=True)]
        if not all(served):
            return judge_at(models, folds, None, queries)
        trial = judge_at([each.model for each in served if each], folds, None, queries)
    elif threshold > 1 and aim_of(models[0], folds[0].benign, scale.goal)[0].detector.gives_probabilities:
        # Too many benign rows have the highest score, so at this rate it can flag nothing.
        sample = Sample.joined([fold.sample for fold in folds])
        benign, malicious, attacked = (np.zeros(len(each), bool) for each in (*scored["scores"], sample.attacked))
        return Trial(sample, benign, malicious, attacked, None, threshold, scale, scored["scores"])
    else:
        trial = judge_at(models, folds, threshold, queries)
    return replace(trial, threshold=threshold, **scored)


def scores_of(models: Sequence[Any], folds: Sequence[Fold], scale: Scale) -> dict[str, Any]:
    """The fields of a `Trial` that hold scores."""
    pairs = list(zip(models, folds, strict=True))
    benign = np.concatenate([scale.scores(model, fold.benign) for model, fold in pairs])
    malicious = np.concatenate([scale.scores(model, fold.malicious) for model, fold in pairs])
    taught = [scale.scores(model, taught_rows(fold.task)) for model, fold in pairs]
    return {"scale": scale, "scores": (benign, malicious), "taught": taught}


def judge_at(models: Sequence[Any], folds: Sequence[Fold], threshold: float | None, queries: int | None) -> Trial:
    """At a threshold on the suspicion, or by the models' own decisions."""
    pairs, goal = list(zip(models, folds, strict=True)), folds[0].task.goal
    outcomes, proofs, withdrawal = [], True, None
    for model, fold in pairs:
        task = fold.task
        known = {
            "reference": rows_of(task.X, np.flatnonzero(~task.malicious)[:_REFERENCE_ROWS]),
            "train": (task.X, task.y),
        }
        limits = {"queries": queries, "seed": task.seed, "n_jobs": task.n_jobs}
        attacked = rows_of(fold.malicious, fold.sample.attacked)
        job = job_for(model, attacked, task.threat, goal, threshold, **known, **limits)
        attack(job, _WORK)
        check_proofs(job)
        outcomes.append(job.at_budget(task.threat.budget or 0))
        proofs &= task.threat.access == "model" and has_proofs(job)
        withdrawal = withdrawal or job.withdrawal
    outcome, sample = np.concatenate(outcomes), Sample.joined([fold.sample for fold in folds])
    caught = np.concatenate([flagged(model, fold.malicious, goal, threshold) for model, fold in pairs])
    return Trial(
        sample=sample,
        false_alarms=np.concatenate([flagged(model, fold.benign, goal, threshold) for model, fold in pairs]),
        caught=caught,
        unbeaten=np.isin(outcome, ["proved_safe", "open"]) & caught[sample.attacked],
        proved=(outcome == "proved_safe") & caught[sample.attacked] if proofs and not withdrawal else None,
        threshold=threshold,
        withdrawal=withdrawal,
    )
