"""`feint.extract`: checks the request, runs the attack, and measures its copies on rows that it never asked about."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feint.core.copies import copy_numbers, row_hashes
from feint.core.errors import DataError, FeintError, ModelError
from feint.core.metrics import independent_rows, share_interval
from feint.core.table import Table
from feint.core.threat import Threat, checked_threat
from feint.core.validation import one_of, refuse_given, whole_number
from feint.models.recognise import meet
from feint.privacy.extraction import plan
from feint.privacy.extraction.copies import Copy, Workshop
from feint.privacy.extraction.lowd_meek import LowdMeek
from feint.privacy.extraction.oracle import Oracle
from feint.privacy.extraction.result import ExtractionResult
from feint.privacy.extraction.space import Space
from feint.privacy.extraction.transfer import flagged_class, transfer
from feint.privacy.extraction.victim import Victim

_FRESH, _WIDE = 2000, 1000
_SCORE_TOLERANCE = 2e-3  # what float32 scores leave after d + 1 queries


def extract(
    model: Any,
    X: Any,
    queries: int | None = None,
    attack: Any = None,
    *,
    access: str | None = None,
    X_test: Any = None,
    threat: Threat | None = None,
    positive: Any = None,
    threshold: float | None = None,
    seed: int = 0,
) -> ExtractionResult:
    """Copy a model through its answers alone, and measure the copy.

    Args:
        model: Your fitted model, or a function from rows to scores or decisions.
        X: Rows that the attacker has seen, without labels.
        queries: The most rows to send. By default a search may take 500,000, and learning takes 4,000.
        attack: A name from `feint list`, or an instance. The default tries a linear model, then a tree, then learns.
        access: "scores" or "decisions". The default is the threat's, or else the most that the model gives.
        X_test: Rows to measure fidelity on. By default a quarter of X, up to 2,000 rows, is kept from the attacker.
        threat: If given, the copy is evaded within it, and the evasions are replayed on the model.
        positive: The class that an evasion must not be given, and that `threshold` is about.
        threshold: The model flags a row when the positive class's score is at least this.
        seed: Seeds every random choice.
    """
    queries = None if queries is None else whole_number("queries", queries, least=1)
    seed, access = whole_number("seed", seed, least=0), _access(access, threat)
    if threat is None and threshold is None:
        refuse_given("matters only with a threat or a threshold. Add one, or leave it out.", positive=positive)
    detector, source = meet(model, X)
    detector.reseed(seed)
    table = replace(Table.of(source), export=detector.export, row_shape=detector.row_shape)
    random, asked_before = np.random.default_rng([seed, 1]), detector.rows_asked
    space, fresh = _split(table, X_test, random)
    if threat is not None:
        threat.features_of(table.names)
    notes: list[str] = []
    with detector.borrowed():
        victim = Victim(
            detector, table.take(random.permutation(len(table))[:_FRESH]).source, positive, threshold, access
        )
        flagged = None if threat is None else flagged_class(victim, positive)
        truth = victim.decisions(fresh.source)
        workshop = Workshop(space, victim.classes, victim.cut())
        oracle = Oracle(victim.answers, space, workshop, victim.shows_scores, queries, seed)
        made = [(oracle.used, name, copy) for name, copy in plan.copies(attack, oracle, notes)]
        _, method, copy = made[-1]
        made[-1] = oracle.used, method, copy  # with the queries that the attacker spent on testing it
        unasked = _unasked(fresh, oracle.known.points)
        if not unasked.any():
            notes.append("Every row kept for measuring was also queried, so fidelity is on known rows. Give X_test.")
        elif not unasked.all():
            fresh, truth = fresh.take(np.flatnonzero(unasked)), truth[unasked]
        curve, by_class = _agreement(made, victim, fresh, truth)
        wide = _wide_fidelity(copy, victim, workshop, random, notes)
        error = np.nan
        if victim.shows_scores:
            error = np.abs(copy.model.predict_proba(fresh.source) - victim.answers(fresh.source)[1]).max()
        scores_differ = method != LowdMeek.card.name and error > _SCORE_TOLERANCE
        refuted = curve["fidelity"].iloc[-1] < 1 or wide < 1 or scores_differ
        if copy.solved and refuted:
            notes.append(
                "The copy fits the answers that the attacker got, but other rows show that it is not exact. More "
                "queries, or attack='learning', may do better."
            )
        exact = bool(copy.solved and not refuted and wide == 1)
        if exact and space.categorical:
            notes.append("It is exact only for the categories in your rows, since no others were asked about.")
        carried = None if threat is None else transfer(copy.model, victim, fresh, truth, threat, flagged, seed)
        if threat is not None and carried is None:
            notes.append("The model flags none of the fresh rows, so no evasion was tried. Add malicious rows.")
    return ExtractionResult(
        model=copy.model,
        table=curve,
        by_class=by_class,
        queries=oracle.used,
        checks=detector.rows_asked - asked_before - oracle.used,
        fresh_rows=len(fresh),
        wide_fidelity=wide,
        score_error=float(error),
        exact=exact,
        transfer=carried,
        notes=notes,
    )


def _access(access: str | None, threat: Threat | None) -> str | None:
    if access is not None:
        one_of("access", access, ("scores", "decisions"), FeintError)
    if threat is None or checked_threat(threat).access == "model":
        return access
    if threat.access == "none":
        raise FeintError("Extraction needs queries, and the threat's access is 'none'. Use 'decisions' or 'scores'.")
    if access not in (None, threat.access):
        raise FeintError(f"access is {access!r}, but the threat's is {threat.access!r}. Give one of them.")
    return threat.access


def _split(table: Table, X_test: Any, random: np.random.Generator) -> tuple[Space, Table]:
    """What the attacker knows, and the rows to measure on."""
    if len(table) < (2 if X_test is None else 1):
        raise DataError("X needs a row for the attacker and another to measure the copy on. Add rows, or give X_test.")
    if X_test is None:
        kept, seen = np.split(random.permutation(len(table)), [min(max(len(table) // 4, 1), _FRESH)])
        return Space(table, table.numbers[seen], table.numbers[kept]), table.take(kept)
    test = Table.of(X_test)
    if not len(test):
        raise DataError("X_test has no rows. Add some, or leave it out.")
    wider, numbers = table.align(test)
    rows = wider.rebuild(np.zeros(len(numbers), dtype=np.int64), numbers)
    return Space(wider, table.numbers, numbers), replace(wider, source=rows, numbers=numbers)


def _unasked(fresh: Table, asked: np.ndarray) -> np.ndarray:
    return ~np.isin(row_hashes(fresh.numbers), row_hashes(asked))


def _agreement(
    made: list[tuple[int, str, Copy]], victim: Victim, fresh: Table, truth: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By copy, and for the last copy, by the model's decision."""
    copies, decisions = copy_numbers(fresh.numbers), victim.classes[truth]

    def fidelity(agrees: np.ndarray, rows: Any = slice(None)) -> dict[str, float]:
        low, high = share_interval(share := float(agrees[rows].mean()), independent_rows(copies[rows]))
        return {"fidelity": share, "low": low, "high": high}

    marks = [(0, "commonest decision", truth == np.bincount(truth).argmax())]
    marks += [(used, name, copy.model.predict(fresh.source) == decisions) for used, name, copy in made]
    classes = {label: decisions == label for label in np.unique(decisions).tolist()}
    curve = pd.DataFrame(
        {"queries": used, "method": name}
        | fidelity(agrees)
        | {"balanced_fidelity": np.mean([agrees[rows].mean() for rows in classes.values()])}
        for used, name, agrees in marks
    )
    by_class = {label: {"rows": rows.sum()} | fidelity(marks[-1][2], rows) for label, rows in classes.items()}
    return curve, pd.DataFrame.from_dict(by_class, orient="index").rename_axis("class")


def _wide_fidelity(
    copy: Copy, victim: Victim, workshop: Workshop, random: np.random.Generator, notes: list[str]
) -> float:
    points = workshop.space.scattered(_WIDE, random)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            truth = victim.decisions(workshop.space.rows(points))
    except (ModelError, DataError) as error:
        notes.append(f"The copy was not checked beyond X's range, so it is not called exact. {error}")
        return np.nan
    return float((workshop.decisions(copy.model, points) == truth).mean())
