"""`feint.harden`: tries each method, attacks what it makes, and hands back the best."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from feint.core.errors import DataError, FeintError, ThreatError, UnsupportedError
from feint.core.threat import Threat, checked_threat
from feint.core.thresholds import threshold_at
from feint.core.validation import number, one_goal, one_threshold, whole_number
from feint.defenses.catalog import choose
from feint.defenses.choice import ORIGINAL, Entry, best_of
from feint.defenses.folds import copies_in, fitted, labelled, make_folds
from feint.defenses.judging import Fold, Trial, judge, judge_at, scale_of, scores_of, taught_rows
from feint.defenses.method import Method, Task
from feint.defenses.operating_point import Scale, Served
from feint.defenses.repeats import recurring
from feint.defenses.result import HardeningResult
from feint.defenses.scoring import aim_of, flagged
from feint.defenses.serving import carried_over, differs_from_its_recipe, lowered_to
from feint.models.media import refuse_other_media
from feint.models.private_parts import refuse_private
from feint.models.recipe import learner_of, retrained

_ROWS, _QUERIES = 1000, 500


def harden(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat | None = None,
    method: Any = None,
    *,
    positive: Any = None,
    benign: Any = None,
    model_class: Any = None,
    threshold: float | None = None,
    fpr: float | None = None,
    budget: float | None = None,
    max_loss: float | None = None,
    rows: int = _ROWS,
    queries: int = _QUERIES,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Callable[[str, int], Any] | None = None,
) -> HardeningResult:
    """Make a model that is harder to evade, and measure the gain on rows that it did not learn from.

    Args:
        model: Your model or estimator, fitted or not. It is never modified.
        X: The training rows, malicious and benign.
        y: Their true labels.
        threat: What the attacker may change, and at what cost. The default is `Threat.infer(X)`.
        method: A name from `feint list`, an instance from `feint.defenses`, or a list of them. The default is all.
        positive: As in `feint.audit`, and so are `benign` and `model_class`.
        threshold: Where your model flags a row now, if not by `predict`. Its false-positive rate there is kept.
        fpr: Or else the false-positive rate at which all models are compared.
        budget: Overrides the threat's. One of the two is needed.
        max_loss: The most detection that may be lost with no attacker. The default is 0.03, give or take the
            measurement's standard error, or no limit if you name the method.
        rows: The most distinct held-out malicious rows that each candidate is attacked on.
        queries: The most model queries for one row, where the model cannot be read.
        seed: Seeds every random choice, including those that the estimator's `random_state` leaves open.
        n_jobs: Threads for the attacks; -1 uses every core.
        progress: Is called with each stage's name, and 0.

    Returns:
        The chosen model, whose own `predict` keeps the false-positive rate, and every candidate's figures.

    Raises:
        FeintError: If the request is unsound, the model is private, or a method that you named does not apply.
    """
    one_goal(positive, benign)
    one_threshold(threshold, fpr)
    if fpr is not None:
        threshold_at(fpr, np.zeros(1), np.inf)
    if max_loss is not None and number("max_loss", max_loss, least=0, error=FeintError) > 1:
        raise FeintError(
            f"max_loss is a share, so it must be at most 1. For {max_loss:g} points, write {max_loss / 100:g}."
        )
    refuse_other_media(model)
    refuse_private(
        model, "Hardening copies rows, edits weights and tunes a threshold", "Harden a learner that is not private."
    )
    methods, threat, stage = choose(method), _with_budget(threat, X, budget), progress or (lambda name, rows: None)
    seed, rows = whole_number("seed", seed, least=0), whole_number("rows", rows, least=1)

    stage("Attacking the original", 0)
    model = fitted(model, X, y, positive, benign, seed)
    named = {"positive": positive, "benign": benign, "model_class": model_class}
    labels, malicious, goal, notes = labelled(model, X, y, named, threshold is not None or fpr is not None)
    whole = Task(model, X, labels, malicious, threat, goal, 0.0, seed, n_jobs)
    copies = copies_in(whole)
    folds = make_folds(whole, copies, is_recurring := recurring(copies, malicious.astype(int)), rows)
    rate = _own_rate(folds, threshold) if fpr is None else fpr
    whole, folds = replace(whole, fpr=rate), [replace(fold, task=replace(fold.task, fpr=rate)) for fold in folds]
    entries = [Entry(ORIGINAL, "", True, _judge_original(folds, threshold, fpr, queries))]

    not_run = {}
    for each in methods:
        try:
            if reason := each.obstacle(folds[0].task):
                raise UnsupportedError(reason)
            stage(f"Trying {each.card.name}", 0)
            entries += list(_entries(each, folds, queries))
        except FeintError as error:
            if method is not None:
                raise type(error)(f"{each.card.name} does not apply. {error}") from error
            not_run[each.card.name] = str(error)

    finished: dict[int, Served] = {}
    # Figures that the finished model does not bear out are lowered, and then another may be the best.
    while True:
        chosen = best_of(entries, rate, max_loss, named=method is not None)
        if (place := next(i for i, each in enumerate(entries) if each is chosen)) in finished:
            break
        if chosen.maker is not None:
            stage(f"Training {chosen.method} on all rows", 0)
        finished[place] = served = _served(_on_all_rows(chosen, whole), chosen, whole, folds, fpr)
        by_hand = served.threshold if served.model is whole.model else None
        if chosen.trial.threshold is not None and (trial := lowered_to(served.model, by_hand, chosen.trial, folds)):
            entries[place] = replace(chosen, trial=trial)
            notes.append(
                f"{chosen.name}: the folds' models flagged {chosen.trial.caught.mean():.1%} of the malicious rows, but "
                f"the finished one flags {trial.caught.mean():.1%} at its threshold, so its figures were lowered."
            )
    served = finished[place]
    if isinstance(served.model, BaseEstimator) and served.model is not whole.model:
        # So that an audit can say that its refits are not hardened.
        served.model.hardened_by_ = chosen.method if chosen.maker else "moving its threshold"
    if is_recurring.any():
        notes.append(
            f"{is_recurring.sum():,} rows are copies of {len(set(copies[is_recurring])):,} that recur far more often "
            "than the others. Fresh rows would hold those too, so the models learnt them and were judged on them."
        )
    if differs_from_its_recipe(whole.model, entries[0].trial, folds):
        notes.append(
            "Your model flags otherwise than its recipe does when trained on these rows, as if it had other rows or "
            "sample weights. The figures for the original, and its false-positive rate, are the recipe's. To set the "
            "rate yourself, give fpr= (--fpr)."
        )
    return HardeningResult.of(served, entries, chosen, whole, max_loss, not_run, notes)


def _with_budget(threat: Threat | None, X: Any, budget: float | None) -> Threat:
    threat = checked_threat(Threat.infer(X) if threat is None else threat)
    if not (threat := threat if budget is None else threat.replace(budget=budget)).budget:
        raise ThreatError(
            "Hardening needs a budget above 0 to harden against. Give budget= (--budget). An audit's median cost is "
            "a good one to start from."
        )
    return threat


def _own_rate(folds: list[Fold], threshold: float | None) -> float:
    rate = np.concatenate([flagged(fold.task.model, fold.benign, fold.task.goal, threshold) for fold in folds]).mean()
    if rate == 1:
        raise DataError("The model flags every benign row. Check which class is malicious, or give fpr= (--fpr).")
    return float(rate)


def _judge_original(folds: list[Fold], threshold: float | None, fpr: float | None, queries: int) -> Trial:
    """As it would be handed back: at its own decisions, unless a rate is to be set."""
    models, goal = [fold.task.model for fold in folds], folds[0].task.goal
    scale = scale_of(models, folds)
    if fpr is None and not (threshold is not None and scale and scale.by_lead):
        trial = judge_at(models, folds, threshold, queries)
        return replace(trial, **scores_of(models, folds, scale)) if scale else trial
    if not aim_of(models[0], folds[0].benign, goal)[0].detector.gives_scores:
        raise FeintError("The model gives decisions but no scores, so no threshold can set its fpr. Leave fpr out.")
    if scale is None or (trial := judge(models, folds, scale, queries)).threshold is None:
        trial = judge(models, folds, Scale(goal), queries)
    if trial.scores and not trial.taught:
        threshold_at(folds[0].task.fpr, trial.scores[0], 1)  # says why it cannot flag so few
    return trial


def _on_all_rows(chosen: Entry, whole: Task) -> Any:
    if chosen.maker is None:
        return whole.model
    task = replace(whole, model=retrained(whole.model, whole.X, whole.y, whole.seed))
    *_, last = islice(chosen.maker.candidates(task), chosen.position + 1)
    return last.model


def _served(model: Any, chosen: Entry, whole: Task, folds: list[Fold], fpr: float | None) -> Served:
    """Only an original that cannot hold its threshold comes back as the same object with one."""
    trial = chosen.trial
    if trial.threshold is None:
        return Served(model, None)
    is_given = chosen.maker is None and fpr is None and not (trial.scale and trial.scale.by_lead)
    cut = trial.threshold if is_given else carried_over(model, trial, folds)
    if served := trial.scale and trial.scale.served(model, cut, taught_rows(whole), is_given):
        return served
    if chosen.maker is None and not (trial.scale and trial.scale.by_lead):
        return Served(model, cut)
    raise UnsupportedError(
        f"The scores of this {type(model).__name__} are too near their limits for its predict to be set to "
        f"{whole.fpr:.2%} false positives. Give a higher fpr= (--fpr)."
    )


def _entries(method: Method, folds: list[Fold], queries: int) -> Iterator[Entry]:
    original = folds[0].task.model
    # A method's candidates are matched across the folds by their order.
    for position, made in enumerate(zip(*(method.candidates(fold.task) for fold in folds), strict=False)):
        model = made[0].model
        own_kind = type(model) is type(original) and type(learner_of(model)) is type(learner_of(original))
        models = [each.model for each in made]
        trial = judge(models, folds, scale_of(models, folds), queries)
        yield Entry(method.card.name, made[0].setting, own_kind, trial, method, position)
