"""Pipelines, dtypes, containers, sentinels, blanks, rules and unbounded threats together, against brute force.

The oracle asks only the model's own `predict`, in the user's own container, and prices the moves itself.
FEINT_CONFIGURATIONS sets how many are drawn, as in "5000", and from which seed, as in "5000@10000".
"""

import math
import os
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from support.brute_force import move_cost, total
from support.configurations import NANOSECONDS, WORDS, draw

import feint

pytestmark = pytest.mark.filterwarnings("ignore")

COUNT, _, FIRST = os.environ.get("FEINT_CONFIGURATIONS", "60").partition("@")
IS_LONG_RUN = "FEINT_CONFIGURATIONS" in os.environ
# Rules whose terms differ hugely in size, and a curve whose rounding a scaler magnifies.
RARE_SEEDS = [] if IS_LONG_RUN else [10517, 10807, 11719, 11720]
SEEDS = [*range(int(FIRST or 0), int(FIRST or 0) + int(COUNT)), *RARE_SEEDS]
FAR = [1e4, 1e12, 1e35, 1e60, 1e300]


def candidates(drawn, j, examples):
    """Values for one column: usual ones, extremes, blanks, and those just short of each example's."""
    column = drawn.columns[j]
    own = [row[j] for row in drawn.attacked]
    if column.is_text:
        blanks = [None] if drawn.container == "polars" else [None, np.nan] if column.dtype == "object" else [np.nan]
        return [*WORDS, "?", "brand new", *blanks]
    usual = [value for value in set(column.values) if value == value]
    values = [*usual, max(usual) + column.scale, min(usual) - column.scale, 0, -1, 1e-300, column.scale / 2]
    values += [side * far for far in FAR for side in (-1, 1)]
    for row, example in examples:
        old, new = row[j] if row[j] == row[j] else 0, example[j]
        if not pd.isna(new):
            values += [new, old + (new - old) * 0.999] if column.is_float else [new, new - 1, new + 1, new - 99]
    if column.is_float:
        values = [np.dtype(column.dtype).type(value).item() for value in values]
        return [*{value for value in [*own, *values] if math.isfinite(value)}, np.nan]
    storable = np.iinfo(column.dtype)
    return list({int(value) for value in [*own, *values] if storable.min <= value <= storable.max})


def accepted(drawn, j, values):
    """Those on which the model gives an answer."""
    try:
        drawn.model.predict(
            drawn.table([values if k == j else [v] * len(values) for k, v in enumerate(drawn.attacked[0])])
        )
    except (ValueError, TypeError):
        half = len(values) // 2
        return accepted(drawn, j, values[:half]) + accepted(drawn, j, values[half:]) if half else []
    return values


def price(drawn, j, old, new):
    if pd.isna(old) and pd.isna(new):
        return 0.0 if (old is None) == (new is None) or not drawn.columns[j].is_text else math.inf
    return move_cost(drawn.features[j], drawn.threat.norm, old, new, drawn.columns[j].is_text)


def keeps_rule(drawn, old, left, right, allowance=0.0):
    """In exact arithmetic. A rule on a blank does not bind, and one that is broken may not be broken further."""
    i, factor, j, constant = drawn.rule

    def excess(a, b):
        return None if pd.isna(a) or pd.isna(b) else Fraction(factor) * Fraction(a) - Fraction(b) - Fraction(constant)

    if (now := excess(left, right)) is None:
        return True
    sizes = abs(factor * left) + abs(right) + np.nansum(np.abs([factor * old[i], old[j]], dtype=float))
    return now <= max(excess(old[i], old[j]) or 0, 0) + Fraction(allowance * sizes if allowance else 0)


def cheapest_by_brute_force(drawn, examples):
    options = []
    for j in range(len(drawn.columns)):
        legal = [
            v
            for v in candidates(drawn, j, examples)
            if any(price(drawn, j, row[j], v) < 1e100 for row in drawn.attacked)
        ]
        options.append(accepted(drawn, j, sorted(legal, key=lambda v: 0 if isinstance(v, str) or pd.isna(v) else v)))
    picks = np.indices([len(values) for values in options]).reshape(len(options), -1)
    everything = drawn.table([[values[i] for i in pick] for values, pick in zip(options, picks.tolist(), strict=True)])
    picks = picks[:, drawn.model.predict(everything) == 0]
    for row in drawn.attacked:
        prices = [np.array([price(drawn, j, row[j], v) for v in values])[picks[j]] for j, values in enumerate(options)]
        costs = total(np.array(prices), drawn.threat.norm)
        if drawn.rule:
            i, _, j, _ = drawn.rule
            kept = np.array([[keeps_rule(drawn, row, a, b) for b in options[j]] for a in options[i]])
            costs = costs[kept[picks[i], picks[j]]]
        yield costs[costs < 1e100].min(initial=math.inf)


def check_examples(drawn, result, examples):
    assert not examples or not drawn.model.predict(result.examples).any(), "an example is still flagged"
    for (row, example), upper in zip(examples, result.table["upper"][result.found], strict=True):
        prices = [price(drawn, j, old, new) for j, (old, new) in enumerate(zip(row, example, strict=True))]
        rounding = sum(0.6 for old in row if isinstance(old, int) and old > NANOSECONDS / 2)
        if not (rounding and math.isinf(sum(prices))):  # between floats, a move can keep a limit that it breaks
            assert total(np.array(prices), drawn.threat.norm) == pytest.approx(upper, rel=1e-6, abs=rounding)
        if drawn.rule:
            assert keeps_rule(drawn, row, example[drawn.rule[0]], example[drawn.rule[2]], allowance=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_are_true_and_examples_are_real(seed):
    drawn = draw(seed)
    result = feint.evade(
        drawn.model,
        drawn.table(list(map(list, zip(*drawn.attacked, strict=True)))),
        drawn.threat,
        n_jobs=1,
        queries=200,
    )
    evaded = [row for row, found in zip(drawn.attacked, result.found, strict=True) if found]
    examples = list(zip(evaded, drawn.rows(result.examples), strict=True))
    optimum = np.array(list(cheapest_by_brute_force(drawn, examples)))
    lower, upper, status = (result.table[name].to_numpy() for name in ("lower", "upper", "status"))
    context = drawn, result.table, optimum, result.notes

    assert (lower <= optimum * (1 + 1e-9)).all(), ("false proof", *context)
    assert "missed" not in status, context
    check_examples(drawn, result, examples)
    may_get_nan = drawn.learner == "network" and any(feature.missing_cost for feature in drawn.features)
    is_rounded = any(column.scale == 1001 for column in drawn.columns)
    pairs = zip(drawn.columns, drawn.features, strict=True)
    may_be_none = drawn.container == "objects" and any(c.is_float and f.missing_cost for c, f in pairs)
    is_unread = (is_rounded or may_be_none) and "Encoder" in repr(drawn.model)
    failure = "withdrawn" if may_get_nan or is_unread else "proof"
    if IS_LONG_RUN and any(failure in note for note in result.notes):
        pytest.xfail("the proofs were withheld")  # a withdrawal has failed the test already
    assert not [note for note in result.notes if failure in note], ("proofs were withheld or withdrawn", *context)
    # On values of 1e42, a linear model's boundary is lost in its own rounding.
    is_rounded |= drawn.learner == "linear" and any(column.scale > 1e40 for column in drawn.columns)
    if drawn.learner != "network" and not (drawn.rule or is_rounded or any("proof" in note for note in result.notes)):
        best = np.minimum(upper, optimum)
        settled = lower >= best * 0.999 if drawn.threat.budget is None else result.found | (status == "impossible")
        if IS_LONG_RUN and not settled.all():
            pytest.xfail("the bounds are true, but loose")
        assert settled.all(), ("true bounds were not proved", *context)
