import tomllib

import numpy as np
import pandas as pd
import pytest

from feint import Feature, Threat, ThreatError
from feint.core.threat_template import threat_template


def test_the_three_costs_of_the_weighted_forest_example():
    names, weights, ranges = (["remove", "$", "!", "000", "capitals"], [0.2, 0.1, 0.1, 0.2, 0.4], [1, 1, 1, 1, 200])
    threat = Threat(features={n: Feature(cost=w, unit=r) for n, w, r in zip(names, weights, ranges, strict=True)})
    start = pd.DataFrame([[0, 0.2, 0.4, 0.3, 100]] * 3, columns=names)
    ends = pd.DataFrame([[0, 0.05, 0.4, 0.3, 100], [0, 0.05, 0.4, 0.3, 64], [0, 0.05, 0.378, 0.25, 100]], columns=names)
    np.testing.assert_allclose(threat.cost(start, ends), [0.015, 0.087, 0.0272])


@pytest.mark.parametrize(("norm", "cost"), [("l0", 3.5), ("l1", 4), ("l2", 9.5**0.5), ("linf", 3)])
def test_each_norm_combines_a_move_a_switch_and_a_blank(norm, cost):
    features = {"n": Feature(cost=2, unit=4), "c": Feature(cost=0.5), "m": Feature(missing_cost=0.5)}
    before = pd.DataFrame({"n": [1], "c": ["tcp"], "m": [1.5]})
    after = pd.DataFrame({"n": [7], "c": ["new"], "m": [np.nan]})
    assert Threat(norm, features=features).cost(before, after) == pytest.approx([cost])


@pytest.mark.parametrize(
    ("feature", "old", "legal", "illegal"),
    [
        (Feature(move="up"), 1.0, [1, 9], [0.9]),
        (Feature(move="down"), 1.0, [-9], [1.1]),
        (Feature(move="fixed"), 1.0, [1], [1 + 1e-12]),
        (Feature(step=0.1), 0.25, [0.25, 0.3, 0.1 + 0.2, -7], [0.35]),
        (Feature(min=0, max=2), 5.0, [5, 0, 2], [4, -0.1]),
        (Feature(max_change=0.1), 0.7, [0.8, 0.6], [0.81]),
        (Feature(max_ratio=0.5), -2.0, [-3, -1], [-0.9]),
        (Feature(max_ratio=0.5), 0.0, [0], [1e-9]),
        (Feature(values=[80, 443]), 22.0, [22, 443], [81]),
        (Feature(), 1.0, [-1e9], [np.nan, np.inf]),
        (Feature(), np.nan, [np.nan, 1], [np.inf]),
        (Feature(fill_cost=np.inf, missing_cost=1), np.nan, [np.nan], [1]),
        (Feature(move="fixed"), np.nan, [np.nan], [0]),
        (Feature(fill_cost=1), 1.0, [2], [np.nan]),
        (Feature(missing_cost=1, max=3), np.nan, [3], [4]),
        (Feature(), 1, [2], [1.5]),
        (Feature(), True, [0], [2, -1]),
    ],
)
def test_which_moves_are_legal(feature, old, legal, illegal):
    before, after = np.full((len(legal + illegal), 1), old), np.array([legal + illegal], dtype=float).T
    assert Threat(default=feature).allows(before, after).tolist() == [True] * len(legal) + [False] * len(illegal)


def test_a_cost_equal_to_the_budget_is_within_it():
    assert Threat(budget=0.3).allows([[0.0, 0.0]] * 2, [[0.1, 0.2], [0.1, 0.2001]]).tolist() == [True, False]


def test_names_beat_patterns_and_inherit_nothing():
    frozen, up = Feature(move="fixed"), Feature(move="up")
    threat = Threat(default=frozen, features={"nb_*": up, "nb_dots": Feature(), "freq_[": up})
    assert threat.features_of(["nb_at", "nb_dots", "age", "freq_["]) == [up, Feature(), frozen, up]


def test_rules_and_valid():
    X = pd.DataFrame({"a": [1, 1, 1, 5, 5], "b c": [3, 3, 3, 3, 3]})
    threat = Threat(rules=["0 <= 2 * a <= `b c` + 1"], valid=lambda rows: (rows["a"] != 0).to_numpy())
    assert threat.allows(X, X.assign(a=[2, 3, 0, 4, 6])).tolist() == [True, False, False, True, False]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Feature(cost=-1), "cost is negative"),
        (lambda: Feature(min=3, max=1), r"min \(3\) is above max \(1\)"),
        (lambda: Feature(unit=0), "unit is 0"),
        (lambda: Feature(step="1"), "step must be a finite number"),
        (lambda: Feature(move="upp"), "Did you mean 'up'"),
        (lambda: Feature(values="tcp"), "must be a list"),
        (lambda: Feature(values=[1], step=1), "step has no meaning"),
        (lambda: Threat(norm="L1"), "Did you mean 'l1'"),
        (lambda: Threat(budget=-1), "budget is negative"),
        (lambda: Threat(rules=["a * b <= 1"]), "not a linear comparison"),
        (lambda: Threat(rules=["-" * 20_000 + "a <= 1"]), "nests too deeply"),
        (lambda: Threat(rules=["__import__('os').getcwd() <= 1"]), "not a linear comparison"),
        (lambda: Threat(features={"agee": Feature()}).features_of(["age"]), "Did you mean 'age'"),
        (lambda: Threat(features={"a*": Feature(), "*e": Feature()}).features_of(["age"]), "both match"),
        (lambda: Threat(rules=["x <= 1"]).allows([[1]], [[1]]), "names 'x'"),
        (lambda: Threat.from_dict({"feature": {}}), "Did you mean 'features'"),
        (lambda: Threat.from_dict({"features": {"a": {"cots": 1}}}), "feature 'a'.*Did you mean 'cost'"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ThreatError, match=message):
        make()


def test_infer_invents_no_limits():
    X = pd.DataFrame({"count": [2, 6], "flag": [0, 1], "zero": [0, 0], "real": [-0.5, 1.0], "kind": ["a", "b"]})
    assert Threat.infer(X).features == {
        "count": Feature(step=1, min=0, unit=4),
        "flag": Feature(step=1, min=0, max=1),
        "zero": Feature(step=1, min=0),
        "real": Feature(unit=1.5),
        "kind": Feature(),
    }
    ranged = Threat.infer(X, ranges=True).features
    assert (ranged["count"].min, ranged["count"].max, ranged["kind"].values) == (2, 6, ("a", "b"))


def test_the_template_reads_back_as_the_inferred_threat():
    X = pd.DataFrame({'odd "name"\n[x]': [0.25, 1e-7], "é": ["a\nb", "\x7f"], "n": [1, 3]})
    assert Threat.from_dict(tomllib.loads(threat_template(X))) == Threat.infer(X)


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "t.toml").write_bytes(b'\xef\xbb\xbfnorm = "l2"\r\n[default]\r\nmove = "up"\r\n')
    assert Threat.from_file(tmp_path / "t.toml") == Threat("l2", default=Feature(move="up"))
