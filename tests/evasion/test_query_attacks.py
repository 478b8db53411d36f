"""Each attack without the model, against an answer that is known."""

import math

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import models

import feint
from feint import Feature, Threat
from feint.evasion import Acre, MultiLineSearch, Transfer


def halfspace(width=8, seed=0, rows=8):
    random = np.random.default_rng(seed)
    weights, X = random.normal(size=width), random.normal(size=(300, width))
    return weights, X[X @ weights > 0.5][:rows], X[X @ weights < 0]


@pytest.mark.parametrize(
    ("attack", "norm", "within"),
    [
        ("table-scores", "l1", 1.01),
        ("table-decisions", "l1", 1.05),
        ("table-scores", "l2", 1.1),
        ("table-decisions", "l2", 1.15),
        ("table-scores", "linf", 1.1),
        ("table-decisions", "linf", 1.1),
        ("hop-skip-jump", "l2", 1.02),
        ("hop-skip-jump", "linf", 1.1),
        ("rays", "linf", 1.01),
        ("square", "linf", 1.01),
        ("zoo", "l2", 1.05),
        ("simba", "l2", 1.45),
        ("substitute", "l2", 1.3),
    ],
)
def test_near_the_optimum_of_a_halfspace(attack, norm, within):
    weights, X, benign = halfspace()
    result = feint.evade(lambda X: X @ weights, X, Threat(norm), threshold=0, attack=attack, reference=benign)
    ratios = result.table["upper"] / (X @ weights / np.linalg.norm(weights, {"l1": np.inf, "l2": 2, "linf": 1}[norm]))
    assert ratios.min() >= 1
    assert ratios.median() <= within


@pytest.mark.parametrize(("access", "within"), [("scores", 1.05), ("decisions", 1.25)])
@pytest.mark.parametrize("norm", ["l0", "l1"])
@pytest.mark.parametrize("library", [models.xgboost, models.full_forest])
def test_the_default_nears_the_proved_optimum_of_trees(library, norm, access, within):
    random = np.random.default_rng(0)
    X = np.column_stack([random.exponential(size=(800, 10)), random.integers(0, 5, (800, 10))])
    y = (X - X.mean(axis=0)) @ random.normal(size=20) > 0
    model, threat = library(trees=30).fit(X, y), Threat.infer(X, norm, ranges=True)
    rows = X[model.predict(X) == 1][:10]
    found = feint.evade(model, rows, threat.replace(access=access), reference=X[~y]).table["upper"]
    assert (found / feint.evade(model, rows, threat).table["upper"]).median() <= within


@pytest.mark.parametrize("epsilon", [0.5, 0.01])
@pytest.mark.parametrize("width", [1, 3, 30])
def test_acre_meets_its_guarantee(width, epsilon):
    weights, X, benign = halfspace(width, seed=width + 2)
    costs = np.linspace(1, 3, width)
    threat = Threat(access="decisions", features={j: Feature(cost=cost) for j, cost in enumerate(costs)})
    table = feint.evade(lambda X: X @ weights > 0, X, threat, attack=Acre(epsilon=epsilon), reference=benign).table
    optimum = X @ weights / np.abs(weights / costs).max()
    assert len(table)
    assert (table["assumed_lower"] <= optimum).all()
    assert (table["upper"] <= (1 + epsilon) * optimum).all()
    assert (table["queries"] <= 20 + (2 * width + 2) * (2 + math.log2(8 / epsilon))).all()


@pytest.mark.parametrize("seed", range(4))
def test_boolean_acre_is_within_twice_the_least(seed):
    random = np.random.default_rng(seed)
    weights, X = random.normal(size=16) ** 3, random.random((300, 16)) < 0.5
    cut = np.quantile(X @ weights, 0.1)
    rows, benign = X[X @ weights > cut][:10], X[X @ weights <= cut][:1]
    table = feint.evade(lambda X: X @ weights > cut, rows, Threat("l0"), attack="acre-boolean", reference=benign).table
    gains = -np.sort(-np.where(rows, weights, -weights), axis=1).clip(max=0).cumsum(axis=1)
    optimum = (gains < (rows @ weights - cut)[:, None]).sum(axis=1) + 1
    assert (table["upper"] <= 2 * optimum).all()
    assert (table["assumed_lower"] <= optimum).all()
    assert (table["queries"] <= 16**3).all()


@pytest.mark.parametrize("steps", [1, None])
@pytest.mark.parametrize("epsilon", [0.1, 1e-4])
@pytest.mark.parametrize("width", [2, 25])
def test_multi_line_search_meets_its_guarantee_and_query_bound(width, epsilon, steps):
    X = np.random.default_rng(width).normal(size=(12, width)) / 3 / width**0.5
    attack, far = MultiLineSearch(epsilon=epsilon, steps=steps), np.full((1, width), 2.0)
    table = feint.evade(lambda X: (X**2).sum(axis=1) < 1, X, Threat(), attack=attack, reference=far).table
    optimum = np.sqrt(1 - (X**2).sum(axis=1) + np.abs(X).max(axis=1) ** 2) - np.abs(X).max(axis=1)
    rounds, directions = math.ceil(math.log2(math.log(1e6) / math.log1p(epsilon))), 2 * width
    bound = directions * rounds if steps else rounds + (2 * math.ceil(rounds**0.5) + 1) * directions
    assert (table["assumed_lower"] <= optimum).all()
    assert (table["upper"] <= (1 + epsilon) * table["assumed_lower"]).all()
    assert (table["queries"] <= 1 + directions + bound).all()  # the start and the first lower bound come extra


def test_an_assumed_bound_is_withheld_where_the_threat_breaks_the_assumption():
    weights, X, benign = halfspace()
    threat = Threat(default=Feature(min=-3))
    assert (
        "assumed_lower" not in feint.evade(lambda X: X @ weights > 0, X, threat, attack="acre", reference=benign).table
    )


def test_deletion_takes_the_heaviest_columns():
    result = feint.evade(lambda X: X @ [1, 5, -2, 4, 2], np.ones((1, 5)), Threat("l0"), threshold=2, attack="deletion")
    assert result.examples.tolist() == [[1, 0, 1, 0, 1]]


def test_mimicry_copies_the_nearest_row_that_passes():
    seen, threat = np.array([[9.0, 9], [3, 5], [1, 9], [4, 7]]), Threat(features={1: Feature(move="fixed")})
    result = feint.evade(lambda X: X[:, 0] < 2, np.zeros((1, 2)), threat, attack="mimicry", reference=seen)
    assert result.examples.tolist() == [[3, 0]]


@pytest.fixture(scope="module")
def victim():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 6))
    y = (X @ [3, 2, 1, 1, 0, 0] + random.normal(size=1500) > 0).astype(int)
    model = models.xgboost(trees=40).fit(X[:900], y[:900])
    caught = X[900:][model.predict(X[900:]) == 1]
    return model, caught[:100], {"reference": X[900:][y[900:] == 0], "train": (X[:900], y[:900])}


@pytest.mark.parametrize("learner", [False, True])
@pytest.mark.parametrize("data", [False, True])
def test_transfer_succeeds_more_with_the_features_than_without(victim, data, learner):
    model, X, known = victim
    knowing, guessing = (
        feint.evade(
            model,
            X,
            Threat("l2", access="none"),
            attack=Transfer(features=features, data=data, learner=learner),
            **known,
        )
        for features in (True, False)
    )
    assert knowing.table["queries"].sum() == 0
    assert knowing.replays <= 2 * len(X)
    assert knowing.found.mean() >= 0.5
    assert knowing.found.mean() > guessing.found.mean()


def test_an_ensemble_of_replicas_transfers_better_than_one(victim):
    model, X, known = victim
    one, three = (
        feint.evade(
            model,
            X[:30],
            Threat("l2", access="none"),
            attack=Transfer(replicas=count, suspicion=0.4, overshoot=1),
            **known,
        ).found.mean()
        for count in (1, 3)
    )
    assert three > one


def test_a_booster_has_no_recipe_to_give_the_attacker(victim):
    model, X, known = victim
    with pytest.raises(feint.UnsupportedError, match="module:object"):
        feint.evade(model.get_booster(), X, Threat(access="none"), attack=Transfer(learner=True), **known)


@pytest.mark.parametrize("access", ["model", "scores"])
def test_provoking_a_false_alarm_costs_the_margin(access):
    weights, X, benign = halfspace()
    rows = np.vstack([X, benign[:8]])
    model = LogisticRegression().fit(rows, rows @ weights > 0)
    result = feint.provoke(model, benign[:4], Threat(access=access), threshold=0.9)
    assert (model.predict_proba(result.examples)[:, 1] >= 0.9).all()
    expected = (math.log(9) - model.decision_function(benign[:4])) / np.abs(model.coef_).max()
    np.testing.assert_allclose(result.table["upper"], expected, rtol=0.02)


def test_a_sponge_finds_the_deepest_leaf():
    X = np.vstack([np.zeros((50, 5)), np.tril(np.ones((5, 5)))])
    model = models.tree(depth=9).fit(X, [0] * 50 + [1, 0, 1, 0, 1])
    table = feint.sponge(model, X[:1], Threat(default=Feature(min=0, max=1))).table
    assert table["before"][0] < table["after"][0] == model.get_depth()


def test_a_sponge_spends_its_budget_where_the_work_is():
    result = feint.sponge(
        models.stump(1, width=3), np.zeros((2, 3)), Threat(budget=2), work=lambda X: 1 + X @ [1, 5, 2]
    )
    assert (result.table["cost"] <= 2 + 1e-8).all()
    assert (result.table["ratio"] > 10).all()
    assert (result.table["queries"] <= 1000).all()


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e7])
def test_zoo_widens_its_differences_until_it_meets_a_split(scale):
    stump = DecisionTreeClassifier().fit([[4 * scale], [6 * scale]], [1, 0])
    result = feint.evade(stump, np.array([[4 * scale]]), Threat(access="scores"), attack="zoo", queries=600)
    assert result.table["upper"].item() == pytest.approx(scale, rel=0.01)
