"""Attribute inference, beside what the same attacker could do with no model."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from feint.core.copies import copy_numbers
from feint.core.errors import DataError, suggestion
from feint.core.labels import read_labels
from feint.core.metrics import independent_rows, share_interval
from feint.core.table import Table
from feint.core.validation import check_pair, refuse_given, whole_number
from feint.poisoning.rows import Rows
from feint.privacy.reconstruction.attribute_learned import AttributeLearned
from feint.privacy.reconstruction.attribute_map import AttributeMap
from feint.privacy.reconstruction.attribute_values import by_value, most_exposed_value, value_names
from feint.privacy.reconstruction.choice import chosen_attacks
from feint.privacy.reconstruction.evidence import Candidates, Evidence
from feint.privacy.reconstruction.likelihood import Likelihood, is_regression, likelihood_of
from feint.privacy.reconstruction.result import Result

ATTACKS = (AttributeMap, AttributeLearned)

_LEAST_ROWS, _TREES, _Z = 20, 60, 1.96


@dataclass(frozen=True, repr=False, eq=False)
class AttributeResult(Result):
    """How often the hidden value is guessed, with the model and without.

    Attributes:
        table: For `majority`, which always guesses the commonest value, `baseline`, which imputes with no model,
            and each attack: `accuracy` on training rows, from `low` to `high`; `balanced_accuracy`, its mean over the
            values; and `advantage` over the baseline on the same rows. Given non-members: `non_member_accuracy`,
            `non_member_advantage`, and `particular`, the advantage on training rows less that on non-members.
            Columns ending in `_low` and `_high` hold 95% intervals.
        correct: For each of the table's methods, whether it guessed each attacked row, by position in X.
        by_value: For each value that at least 20 attacked rows have, and each method: the share of those rows `found`,
            the share of the others `wrongly_named`, and the `advantage` over the baseline in their difference.
    """

    correct: pd.DataFrame
    by_value: pd.DataFrame


def infer_attribute(
    model: Any,
    X: Any,
    y: Any,
    column: Any,
    *,
    auxiliary: tuple[Any, Any] | None = None,
    non_members: tuple[Any, Any] | None = None,
    bins: int | None = None,
    attack: Any = None,
    seed: int = 0,
) -> AttributeResult:
    """Guess one column of training rows, from their other columns, their labels and queries to the model.

    Args:
        model: A fitted classifier or regressor, or a function from rows to its answers.
        X: Rows that it was trained on.
        y: Their labels.
        column: The hidden column's name, or its position in an array.
        auxiliary: Rows and labels that the attacker knows in full. By default a random half of X, and the other half
            is attacked.
        non_members: Like rows and labels that the model has not seen, to tell what it gives away about its training
            rows from what it has learnt about everyone.
        bins: Into how many equally full ranges a number is cut. A guess is right if it is in the right one. The default
            is 10, or the exact value if there are at most 20.
        attack: A name or an instance. By default, all.
        seed: Seeds the split and the attacker's learners.
    """
    attacks, seed = chosen_attacks(attack, ATTACKS), whole_number("seed", seed, least=0)
    bins = None if bins is None else whole_number("bins", bins, least=2)
    table = Table.of(X)
    if not isinstance(column, Hashable) or column not in table.names:
        raise DataError(f"X has no column {column!r}. {suggestion(column, table.names)}")
    if (j := table.names.index(column)) in table.levels:
        refuse_given(f"cuts a number into ranges, and {column!r} holds categories. Leave it out.", bins=bins)
    members = Rows.of(table, read_labels(y, len(table)))
    own = _beside(members, auxiliary, "auxiliary")
    outside = _beside(members if own is None else own, non_members, "non_members")
    attacked = np.arange(len(members))
    if own is None:
        attacked, given = map(np.sort, np.array_split(np.random.default_rng(seed).permutation(attacked), 2))
        own = members.take(given)
    if (fewest := min(len(attacked), len(own), _LEAST_ROWS if outside is None else len(outside))) < _LEAST_ROWS:
        raise DataError(
            f"The attacker's rows, the attacked ones and any non-members must each number {_LEAST_ROWS} or more, and "
            f"one set has {fewest}. Give more rows."
        )
    asked = members.take(attacked) if outside is None else members.take(attacked).joined(outside)
    candidates = Candidates.of(own.numbers[:, j], j in table.levels, bins)
    guesses, truth = _guesses(model, own, asked, j, candidates, attacks, seed), candidates.places(asked.numbers[:, j])
    hits, truth = guesses.eq(truth, axis=0), truth[: len(attacked)]
    inside, others = hits[: len(attacked)].set_axis(attacked), None if outside is None else hits[len(attacked) :]
    scores = _scores(inside, truth, others, independent_rows(copy_numbers(members.numbers[attacked])))
    values = by_value(guesses[: len(attacked)], truth, value_names(asked.table, j, candidates))
    notes = []
    if candidates.edges is not None:
        notes.append(f"A guess is right if it names the right one of {len(candidates.keys)} ranges.")
    if auxiliary is not None:
        notes.append(
            "If the auxiliary rows were not trained on, the learned attack cannot learn how training rows look."
        )
    if outside is not None and (repeats := len(outside) - _count_new(outside, members)):
        notes.append(f"{repeats:,} of the non-members are also in X, which hides what is particular to training rows.")
    return AttributeResult(
        scores, _verdict(scores, column, len(attacked)) + most_exposed_value(values), notes, inside, values
    )


def _beside(rows: Rows, pair: Any, name: str) -> Rows | None:
    check_pair(name, pair)
    return None if pair is None else rows.beside(pair[0], read_labels(pair[1], len(Table.of(pair[0]))))


def _count_new(rows: Rows, among: Rows) -> int:
    held = {row.tobytes() for row in among.numbers}
    return sum(row.tobytes() not in held for row in rows.numbers)


def _guesses(
    model: Any, own: Rows, asked: Rows, j: int, candidates: Candidates, attacks: list[Any], seed: int
) -> pd.DataFrame:
    both, truth = own.joined(asked), candidates.places(own.numbers[:, j])
    regression = is_regression(model, both.labels)
    likelihood = _probed(likelihood_of(model, own.X, own.labels, regression), both, j, candidates)
    imputed = _imputed(both, j, truth, regression, seed)
    prior = np.broadcast_to(np.bincount(truth) / len(truth), likelihood.shape)
    known, unknown = (Evidence(likelihood[s], imputed[s], prior[s]) for s in (slice(len(own)), slice(len(own), None)))
    guesses = {"majority": unknown.prior.argmax(axis=1), "baseline": unknown.imputed.argmax(axis=1)}
    guesses |= {each.card.name: each.guess(known, truth, unknown, seed) for each in attacks}
    return pd.DataFrame(guesses)


def _probed(likelihood: Likelihood, rows: Rows, j: int, candidates: Candidates) -> np.ndarray:
    """For a range, the best of its probes, since a model that recalls a row does so only near the true value."""
    numbers = rows.numbers.copy()

    def at(value: float) -> np.ndarray:
        numbers[:, j] = value
        return likelihood(rows.table.rebuild(rows.origin, numbers), rows.labels)

    return np.column_stack([np.max([at(value) for value in probes], axis=0) for probes in candidates.probes])


def _imputed(rows: Rows, j: int, truth: np.ndarray, regression: bool, seed: int) -> np.ndarray:
    """The first rows are the attacker's, and get the votes of only those trees that left them out."""
    labels = rows.labels.astype(np.float64) if regression else pd.factorize(rows.labels)[0]
    features = np.column_stack([np.delete(rows.numbers, j, axis=1), labels]).clip(-1e30, 1e30)
    forest = RandomForestClassifier(_TREES, min_samples_leaf=5, max_features=0.4, oob_score=True, random_state=seed)
    forest.fit(features[: len(truth)], truth)
    return np.vstack([forest.oob_decision_function_, forest.predict_proba(features[len(truth) :])])


def _scores(inside: pd.DataFrame, truth: np.ndarray, outside: pd.DataFrame | None, independent: float) -> pd.DataFrame:
    lines = {}
    for name, hits in inside.items():
        low, high = share_interval(hits.mean(), independent)
        line = {"accuracy": hits.mean(), "low": low, "high": high}
        line["balanced_accuracy"] = hits.groupby(truth).mean().mean()
        if outside is not None:
            line["non_member_accuracy"] = outside[name].mean()
        if name not in ("majority", "baseline"):
            gain, reach = _advantage(hits, inside["baseline"])
            reach *= math.sqrt(len(hits) / independent)
            line |= _with_interval("advantage", gain, reach)
            if outside is not None:
                line["non_member_advantage"], other_reach = _advantage(outside[name], outside["baseline"])
                line |= _with_interval(
                    "particular", gain - line["non_member_advantage"], math.hypot(reach, other_reach)
                )
        lines[name] = line
    return pd.DataFrame(list(lines.values()), index=list(lines))


def _advantage(hits: pd.Series, baseline: pd.Series) -> tuple[float, float]:
    """The paired difference, and its interval's reach. One more row is counted each way, so that is never zero."""
    wins, losses, rows = (hits & ~baseline).sum(), (~hits & baseline).sum(), len(hits)
    return (wins - losses) / rows, _Z * math.sqrt(wins + losses + 2 - (wins - losses) ** 2 / (rows + 2)) / (rows + 2)


def _with_interval(name: str, value: float, reach: float) -> dict[str, float]:
    return {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}


def _verdict(table: pd.DataFrame, column: Any, rows: int) -> str:
    best = table.loc[table["advantage"].idxmax()]

    def points(name: str) -> str:
        return "{:+.1f} points ({:+.1f} to {:+.1f})".format(*100 * best[[name, f"{name}_low", f"{name}_high"]])

    verdict = (
        f"{best.name} guesses {column!r} for {best['accuracy']:.1%} of {rows:,} training rows, imputation with no "
        f"model for {table['accuracy']['baseline']:.1%}, and the commonest value is right for "
        f"{table['accuracy']['majority']:.1%}. The advantage over imputation is {points('advantage')}"
    )
    if "particular" in table:
        elsewhere = f"On non-members it is {100 * best['non_member_advantage']:+.1f}"
        return f"{verdict}. {elsewhere}, so being a training row is worth {points('particular')}."
    return f"{verdict}. Give non_members= to see how much of it is particular to training rows."
