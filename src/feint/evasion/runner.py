"""`feint.evade`: checks the request, runs the attacks and gathers what they found and proved."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from feint.core.errors import FeintError, ModelError, UnsupportedError, listing
from feint.core.limits import Limits
from feint.core.table import Table
from feint.core.threat import Threat, checked_threat
from feint.core.validation import check_pair, number, whole_number, worker_count
from feint.core.workers import Progress
from feint.evasion.bounds import statuses
from feint.evasion.column_kinds import with_known_categories
from feint.evasion.goal import Goal
from feint.evasion.job import REPEATS, Job
from feint.evasion.listed_values import check_listed_values
from feint.evasion.media import runner as media
from feint.evasion.plan import check_proofs, run_attacks
from feint.evasion.result import EvasionResult
from feint.models.media import is_free_text, medium_of
from feint.models.recognise import meet

_DENSE_VALUES = 20_000_000


def evade(
    model: Any,
    X: Any,
    threat: Threat,
    y: Any = None,
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    attack: Any = None,
    reference: Any = None,
    queries: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    *,
    train: tuple[Any, Any] | None = None,
    sequential: bool = False,
    repeats: int | None = None,
    progress: Progress | None = None,
) -> EvasionResult:
    """Find, and where possible prove, the cheapest evasion of every row.

    Args:
        model: Your fitted model, as it is.
        X: The rows to attack, in the container and dtypes that the model takes.
        threat: What the attacker may change, and at what cost.
        y: Each row's class, if the goal is to be given any other.
        positive: The class that must not be given. It defaults to 1 for 0/1, -1/+1 and boolean labels.
        benign: The class that must be given. State at most one of `y`, `positive` and `benign`.
        threshold: Flag a row when the positive class's probability is at least this, not by `predict`.
        attack: A name from `feint list`, or an instance from `feint.evasion`. The default is the strongest.
        reference: Benign rows that the attacker has seen.
        queries: The most model queries for one row; 2,000 by default. Attacks that read the model make none.
        seconds: The most time for one row, in place of the default limit on work. Such runs may not repeat.
        seed: Seeds every random choice.
        n_jobs: Threads; -1 uses every core.
        train: The training rows and labels, if an attacker with no access knows them.
        sequential: For a model with a memory: attack one row at a time, one query at a time.
        repeats: Replay each evasion this often; 90% must pass. The default is 1, or 20 if the model wavers.
        progress: Is called with the number of rows finished since its last call.
    """
    if (medium := medium_of(model, X)) in media.MEDIA:
        settings: dict[str, Any] = {
            "y": y,
            "positive": positive,
            "benign": benign,
            "threshold": threshold,
            "attack": attack,
        }
        settings |= {"queries": queries, "seconds": seconds, "sequential": sequential, "repeats": repeats}
        job = media.attacked(
            medium, model, X, threat, reference=reference, train=train, seed=seed, n_jobs=n_jobs, **settings
        )
        if progress:
            progress(len(job.items))
        return media.result_of(job, X)
    detector, source = meet(model, X)
    goal = Goal.of(detector, source, y, positive, benign, threshold)
    limits = {"queries": queries, "seconds": seconds, "sequential": sequential, "repeats": repeats}
    knowledge = {"reference": reference, "train": train}
    return _pursue(goal, source, threat, attack, **limits, **knowledge, seed=seed, n_jobs=n_jobs, progress=progress)


def provoke(
    model: Any,
    X: Any,
    threat: Threat,
    positive: Any = None,
    threshold: float | None = None,
    attack: Any = None,
    **settings: Any,
) -> EvasionResult:
    """Find the cheapest change that gets each benign row flagged as `positive`: an attack on availability.

    It takes `feint.evade`'s other arguments, and `reference` then holds malicious rows. A row that is already
    flagged has the status `missed`.
    """
    if "y" in settings or "benign" in settings:
        raise FeintError("provoke has one goal, to be flagged. Name that class with positive=, and not y or benign.")
    detector, source = meet(model, X)
    return _pursue(
        Goal.of(detector, source, None, positive, None, threshold).reversed(), source, threat, attack, **settings
    )


def _pursue(goal: Goal, source: Any, threat: Threat, attack: Any, **settings: Any) -> EvasionResult:
    # A sparse matrix is made dense a part at a time.
    rows, export = source.shape[0], goal.detector.export
    size = max(_DENSE_VALUES // max(source.shape[1], 1) if hasattr(source, "tocsr") else rows, 1)
    tables, examples, notes, failure, withdrawn = [], [], [], None, False
    for start in range(0, max(rows, 1), size):
        part = slice(start, start + size)
        job = prepare(goal.take(part), source if rows <= size else source[part], threat, **settings)
        failure = try_attacks(job, attack) or try_attacks(job, attack, check_proofs)
        withdrawn |= job.withdrawal is not None
        found = np.flatnonzero(np.isfinite(job.upper))
        examples.append(job.table.rebuild(found, job.best if len(found) == len(job.table) else job.best[found]))
        tables.append(_result_table(job))
        notes += job.all_notes()
        if failure:
            break
    table = pd.concat(tables, ignore_index=len(tables) > 1)
    if withdrawn:  # of the other parts too
        missed, lower = (table["status"] == "missed").to_numpy(), np.zeros(len(table))
        table["status"], table["lower"] = statuses(missed, lower, table["upper"].to_numpy(), threat.budget), lower
    result = EvasionResult(
        table=table,
        found=np.isfinite(table["upper"].to_numpy()),
        examples=export(examples[0] if len(examples) == 1 else sparse.vstack(examples, format="csr")),
        threat=threat,
        replays=goal.detector.rows_asked - int(table["queries"].sum()),
        notes=list(dict.fromkeys(notes)),
    )
    if failure:
        failure.partial = result
        raise failure
    return result


def try_attacks(job: Job, attack: Any, run: Callable[[Job, Any], None] = run_attacks) -> ModelError | None:
    """Run the attacks. If the model fails on the way, the job keeps what was done, and the error is returned."""
    try:
        run(job, attack)
    except UnsupportedError:
        raise
    except ModelError as error:
        job.notes.append(
            "The run stopped early, because the model failed. Rows that it did not reach are undecided, and its last "
            "evasions passed the model when they were queried but could not be replayed."
        )
        return error
    return None


def prepare(
    goal: Goal,
    source: Any,
    threat: Threat,
    *,
    reference: Any = None,
    train: tuple[Any, Any] | None = None,
    queries: int | None = None,
    seconds: float | None = None,
    sequential: bool = False,
    repeats: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
) -> Job:
    checked_threat(threat)
    worker_count(n_jobs)
    check_pair("train", train)
    detector = goal.detector
    detector.reseed(whole_number("seed", seed, least=0))
    repeats = REPEATS if repeats is None and (sequential or detector.wavers) else repeats
    table = replace(Table.of(source), export=detector.export, row_shape=detector.row_shape)
    benign = None if reference is None else Table.of(reference)
    others = [benign, train and Table.of(train[0])] if table.empty_columns else []
    table = with_known_categories(table, threat, detector, [*filter(None, others)])
    job = Job(
        goal=goal,
        limits=Limits.of(threat, table),
        reference=benign,
        train=train,
        queries=None if queries is None else whole_number("queries", queries, least=0),
        seconds=None if seconds is None else number("seconds", seconds, above=0, error=FeintError),
        sequential=sequential,
        repeats=None if repeats is None else whole_number("repeats", repeats, least=1),
        seed=int(seed),
        n_jobs=n_jobs,
        given=goal.classes_given(source),
    )
    job.progress = progress or job.progress
    if job.limits.values:
        others = [job.reference, train and Table.of(train[0])]
        job.notes += check_listed_values(job.limits, detector, [table, *filter(None, others)])
    job.reopen_lucky_rows()
    if texts := [
        job.table.names[j] for j in job.table.levels if job.table.is_frame and is_free_text(source.iloc[:, j])
    ]:
        job.notes.append(
            f"The text in {listing(texts)} is attacked as a category: it is swapped whole, and no word is edited. "
            "To edit words, pass a model that takes a list of texts."
        )
    if len(breakers := rule_breakers(job)):
        job.notes.append(
            f"{len(breakers):,} of the rows attacked already break a rule. They were attacked like the rest, and "
            "may not break it further."
        )
    return job


def rule_breakers(job: Job) -> np.ndarray:
    return np.flatnonzero(job.limits.breaks_rules(job.table.numbers))


def _result_table(job: Job) -> pd.DataFrame:
    columns = {"status": job.status(), "lower": job.lower, "upper": job.upper}
    columns |= {"queries": job.queries_used, "method": job.methods}
    if not np.isnan(job.assumed_lower).all():
        columns["assumed_lower"] = job.assumed_lower
    if len(job.limits.rules):
        columns["breaks_rule"] = np.isin(np.arange(len(job.table)), rule_breakers(job))
    return pd.DataFrame(columns, index=job.table.index.copy())
