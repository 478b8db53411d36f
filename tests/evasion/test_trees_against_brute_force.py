"""The tree attacks against exhaustive search, on small random ensembles of every library."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import models
from support.brute_force import around
from support.properties import check, maybe, noisy_labels, numeric_features, seeds

import feint
from feint.evasion import Milp, TreeExact


@pytest.mark.parametrize("library", models.LIBRARIES)
@given(seed=seeds, dtype=st.sampled_from([np.float32, np.float64]), blanks=st.booleans(), data=st.data())
def test_continuous_columns_with_every_constraint(library, seed, dtype, blanks, data):
    random = np.random.default_rng(seed)
    takes_blanks = library is not models.gradient_boosting
    X = (random.integers(-2, 7, size=(60, 2)) / 2).astype(dtype)
    if blanks and takes_blanks:
        X[random.random(X.shape) < 0.15] = np.nan
    model = library(trees=4, seed=seed).fit(X, noisy_labels(X, random))
    features = [data.draw(numeric_features()) for _ in range(2)]
    lattice = (np.arange(-16, 24) / 2).tolist() + [np.nan] * takes_blanks
    options = [lattice + around(models.split_points(model, j), dtype) for j in range(2)]
    check(model, X[:6], options, features, data)


def many_columns(library, seed, data):
    """Enough trees and columns that the search has to bound and branch."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, size=(250, 7))
    model = library(trees=20, depth=4, seed=seed).fit(X, noisy_labels(X, random))
    costs = data.draw(st.lists(st.sampled_from([1, 1, 0.37, 1.9, 2]), min_size=7, max_size=7))
    moves = random.choice(["any", "up", "down"], size=7, p=[0.8, 0.1, 0.1]).tolist()
    features = [feint.Feature(min=0, max=3, cost=cost, move=move) for cost, move in zip(costs, moves, strict=True)]
    return model, X[:12], [range(4)] * 7, features


@pytest.mark.parametrize("library", models.LIBRARIES)
@given(seed=seeds, data=st.data())
def test_many_whole_number_columns(library, seed, data):
    check(*many_columns(library, seed, data), data)


@given(library=st.sampled_from(models.LIBRARIES), seed=seeds, work=st.sampled_from([1, 3e3, 3e4, 2e5]), data=st.data())
def test_a_search_cut_short_keeps_true_bounds(library, seed, work, data):
    check(*many_columns(library, seed, data), data, TreeExact(work=work), complete=False)


@pytest.mark.parametrize("attack", ["greedy-model", Milp(nodes=1)])
@given(library=st.sampled_from(models.LIBRARIES), seed=seeds, data=st.data())
def test_incomplete_attacks_keep_true_bounds(attack, library, seed, data):
    model, X, options, features = many_columns(lambda trees, **more: library(trees=5, **more), seed, data)
    check(model, X[:3], options, features, data, attack, complete=False)


CATEGORICAL = {
    "xgboost": lambda seed: models.xgboost(seed=seed, enable_categorical=True, max_cat_to_onehot=1),
    "xgboost missing=0": lambda seed: models.xgboost(seed=seed, enable_categorical=True, missing=0),
    "lightgbm": lambda seed: models.lightgbm(seed=seed, max_cat_to_onehot=1),
    "lightgbm zero_as_missing": lambda seed: models.lightgbm(seed=seed, zero_as_missing=True),
    "hist": lambda seed: models.hist_boosting(seed=seed),
}


@pytest.mark.parametrize("attack", ["tree-exact", "milp"])
@pytest.mark.parametrize("library", CATEGORICAL)
@given(seed=seeds, data=st.data())
def test_categories_and_missing_values(library, attack, seed, data):
    random = np.random.default_rng(seed)
    numbers = random.integers(0, 5, size=(150, 4)).astype(float)
    numbers[random.random(numbers.shape) < 0.08] = np.nan
    codes = np.nan_to_num(numbers, nan=-1).astype(int)
    words, ports = ["tcp", "udp", "icmp", "gre", "sctp"], [80, 443, 22, 25, 53]
    X = pd.DataFrame(
        {
            "size": numbers[:, 0],
            "protocol": pd.Categorical.from_codes(codes[:, 1], words),
            "count": numbers[:, 2] - 2,
            "port": pd.Categorical.from_codes(codes[:, 3], ports),
        }
    )
    model = CATEGORICAL[library](seed).fit(X, noisy_labels(numbers, random))

    def category(levels):
        values = data.draw(st.lists(st.sampled_from(levels), min_size=1) | st.none())
        return feint.Feature(values=values, cost=data.draw(st.sampled_from([1, 0.5])), missing_cost=data.draw(maybe(2)))

    size, count = (data.draw(numeric_features(steps=[1])) for _ in range(2))
    rows = X[: 8 if attack == "tree-exact" else 3]
    if not library.startswith("xgboost"):
        words, ports = [*words, "new"], [*ports, 8080]
        rows = rows.astype({"protocol": pd.CategoricalDtype(words), "port": pd.CategoricalDtype(ports)})
    whole = [*range(-8, 13), np.nan]
    options = [whole, [*words, np.nan], whole, [*ports, np.nan]]
    check(model, rows, options, [size, category(words), count, category(ports)], data, attack)


CODED = {
    "xgboost": lambda X, y: models.xgboost(enable_categorical=True, feature_types=["c", "q"]).fit(X, y),
    "lightgbm": lambda X, y: models.lightgbm().fit(X, y, categorical_feature=[0]),
    "hist": lambda X, y: models.hist_boosting(categorical_features=[0]).fit(X, y),
}


@pytest.mark.parametrize("library", CODED)
@given(seed=seeds, data=st.data())
def test_categories_given_as_numeric_codes(library, seed, data):
    random = np.random.default_rng(seed)
    X = random.integers(0, 6, size=(150, 2)).astype(float)
    model = CODED[library](X, noisy_labels(X, random))
    features = [data.draw(numeric_features(steps=[0.5, 1])) for _ in range(2)]
    check(model, X[:6], [[*(np.arange(-12, 24) / 2), np.nan]] * 2, features, data)
