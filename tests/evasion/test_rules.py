"""Rules on awkward numbers, where a solver's tolerances could turn into false proofs."""

import numpy as np
import pandas as pd
import pytest
from support import models

import feint
from feint import Feature, Threat

FIXED = Feature(move="fixed")


def attack(row, passing, **threat):
    """A tree flags the row, and passes it once the given columns get halfway to the given values."""
    model = models.hist_boosting().fit(pd.concat([row, row.assign(**passing).astype(row.dtypes)] * 5), [1, 0] * 5)
    return feint.evade(model, row, Threat(**threat)).table.iloc[0]


def test_an_equality_that_holds_only_to_rounding():
    row = pd.DataFrame({"net": [1000.1], "tax": [200.2], "total": [1200.3], "dots": 0, "length": 3}, dtype="float32")
    free, rules = {"dots": Feature(step=1), "length": Feature(step=1)}, ["net + tax == total", "dots <= length"]
    assert attack(row, {"dots": 9}, rules=rules, default=FIXED, features=free)[["status", "upper"]].tolist() == [
        "exact",
        7,
    ]


@pytest.mark.parametrize("end", [1717 * 10**12, np.inf])
def test_huge_values_in_a_rule_that_does_not_bind(end):
    row = pd.DataFrame({"start": [1700 * 10**12], "end": [end], "a": 0, "b": 0})
    frozen = {"start": FIXED, "end": FIXED}
    assert attack(row, {"a": 9}, rules=["start <= end", "a <= b"], features=frozen)["upper"] == 10


def test_timestamps_leave_no_room_for_error():
    row = pd.DataFrame({"start": [1700000000000], "end": [1700000002000], "duration": [2000]})
    result = attack(row, {"duration": 4000}, rules=["end - start == duration"], features={"start": FIXED, "end": FIXED})
    assert result["status"] == "impossible"


def test_whole_numbers_that_must_go_far_to_meet():
    result = attack(pd.DataFrame({"a": [0], "b": [0]}), {"a": 1}, rules=["b == 1.07 * a"])
    assert result[["status", "upper"]].tolist() == ["exact", 207]


def test_a_long_chain_under_l0():
    row = pd.DataFrame({f"x{i}": [1000] for i in range(7)})
    rules = ["x0 <= x1", *(f"x{i} <= 1500 * x{i + 1}" for i in range(1, 6))]
    result = attack(row, {"x0": 2000}, norm="l0", rules=rules)
    assert result["lower"] <= 2 == result["upper"]


@pytest.mark.parametrize("scale", [1e-7, 1, 1e7])
@pytest.mark.parametrize(("norm", "cost"), [("l1", 7), ("l2", 29**0.5), ("linf", 5)])
def test_continuous_columns_at_any_scale(scale, norm, cost):
    row = pd.DataFrame({"a": [0.0], "b": [1.0], "c": [4.0]}) * scale
    features = {"a": Feature(unit=scale), "b": FIXED, "c": Feature(unit=scale)}
    result = attack(row, {"a": 10 * scale}, norm=norm, rules=["a + b <= c"], features=features)
    assert result[["lower", "upper"]].tolist() == pytest.approx([cost, cost], rel=2e-6)
