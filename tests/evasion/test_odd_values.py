"""Infinities, overflows, None, sentinels and huge numbers: the model is asked, and true bounds are still proved."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from support import models

import feint
from feint import Feature, Threat

pytestmark = pytest.mark.filterwarnings("ignore:.*(divide by zero|invalid value|overflow|converge)")

START = 1_700_000_000_000_000_001


def assert_exact(result, cost, rel=2e-6):
    assert result.table[["lower", "upper"]].iloc[0].tolist() == pytest.approx([cost, cost], rel=rel), result.notes


def fitted(steps, flagged, passed):
    X = np.repeat([*flagged, *passed], 20)[:, None]
    return make_pipeline(*steps).fit(X, np.repeat([1] * len(flagged) + [0] * len(passed), 20))


@pytest.mark.parametrize("learner", [models.lightgbm, models.hist_boosting])
@pytest.mark.parametrize(("function", "odd"), [(np.log, 0), (np.log, -1), (np.sqrt, -1)])
def test_trees_take_the_infinities_and_blanks_that_a_function_makes(learner, function, odd):
    model = fitted([pre.FunctionTransformer(function), learner()], [0, 1, 2, 3][1 + odd :], [odd])
    assert_exact(feint.evade(model, np.array([[3]]), Threat()), 3 - odd)


@pytest.mark.parametrize(("learner", "cost"), [(models.lightgbm, 1), (models.forest, np.inf)])
def test_an_overflow_counts_only_where_the_model_accepts_it(learner, cost):
    model = fitted([pre.FunctionTransformer(np.exp), learner()], [1.0], [2.0])
    assert_exact(feint.evade(model, np.array([[1.0]]), Threat(default=Feature(values=[1000]))), cost)


def test_an_overflow_at_one_end_of_a_cell_does_not_close_the_rest():
    X = 1 / np.linspace(0.01, 1, 100)[:, None]
    model = make_pipeline(pre.PowerTransformer("box-cox"), models.tree()).fit(X, X[:, 0] > 1.5)
    assert model[0].lambdas_[0] < -0.2  # so that the smallest values overflow
    assert_exact(feint.evade(model, np.array([[5]]), Threat()), 4)


def test_values_beyond_float32_reach_a_forest_through_a_logarithm():
    model = fitted([pre.FunctionTransformer(np.log10), models.tree()], [1e40], [1e50])
    assert_exact(feint.evade(model, np.array([[1e40]]), Threat(default=Feature(min=1, unit=1e45))), 1, rel=1e-4)


@pytest.mark.parametrize("final", [LogisticRegression(C=1e4), MLPClassifier((4,), solver="lbfgs", random_state=0)])
def test_an_unbounded_move_has_no_end_behind_a_logarithm(final):
    model = fitted([pre.FunctionTransformer(np.log1p), pre.StandardScaler(), final], [1.0], [1e120])
    result = feint.evade(model, np.array([[1.0]]), Threat("l0", default=Feature(min=0)))
    assert 0.98 <= result.table["lower"][0] <= 1, result.notes


def test_a_network_behind_an_encoder_of_numbers_meets_each_of_them():
    encoder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    model = fitted([encoder, MLPClassifier((4,), solver="lbfgs", random_state=0)], [0, 1, 2], [3, 4, 5])
    result = feint.evade(model, np.array([[0]]), Threat(default=Feature(min=0, max=5)), attack="crown")
    assert 2.9 < result.table["lower"][0] <= 3, result.notes


@pytest.mark.parametrize("container", ["pandas", "polars", "polars category"])
@pytest.mark.parametrize("learner", [models.tree, LogisticRegression])
def test_a_blank_is_spelt_as_the_encoder_learnt_it(container, learner):
    def table(values):
        if container == "pandas":
            return pd.DataFrame({"from": pd.Series(values, dtype=object)})
        return pl.DataFrame({"from": values}, {"from": pl.Categorical if "category" in container else pl.String})

    model = make_pipeline(pre.OneHotEncoder(), learner()).fit(table(["ad", "mail", None] * 9), [1, 1, 0] * 9)
    result = feint.evade(model, table(["ad"]), Threat(default=Feature(missing_cost=2)))
    assert_exact(result, 2)
    assert model.predict(result.examples).tolist() == [0]


def test_none_and_nan_in_one_column_are_different_rows():
    X = pd.DataFrame({"from": pd.Series(["ad", np.nan, None] * 9, dtype=object)})
    model = make_pipeline(pre.OneHotEncoder(), models.tree()).fit(X, [1, 1, 0] * 9)
    result = feint.evade(model, X[:3], Threat(default=Feature(missing_cost=2)))
    assert result.table[["status", "upper"]].to_numpy().tolist() == [
        ["exact", 2],
        ["impossible", np.inf],
        ["missed", 0],
    ]
    assert result.examples["from"].tolist() == [None, None]


def test_histogram_boosting_takes_none_for_a_category():
    X = pd.DataFrame({"from": pd.Series(["ad", np.nan, None] * 20, dtype=object)})
    model = models.hist_boosting(categorical_features=["from"]).fit(X, [1, 1, 0] * 20)
    assert_exact(feint.evade(model, X[:1], Threat(default=Feature(missing_cost=2))), 2)


@pytest.mark.parametrize(("dtype", "marker"), [("float32", -999.9), ("Float64", pd.NA)])
def test_an_imputers_marker_is_a_move(dtype, marker):
    X = pd.DataFrame({"age": pd.Series([1, 2, marker] * 20, dtype=dtype)})
    imputer = SimpleImputer(missing_values=marker, add_indicator=True, strategy="constant", fill_value=1)
    model = make_pipeline(imputer, models.tree()).fit(X, [1, 1, 0] * 20)
    assert_exact(feint.evade(model, X[:1], Threat(default=Feature(missing_cost=1000.9))), 1000.9)
    if marker is not pd.NA:
        assert_exact(feint.evade(model, X[:1], Threat()), 1000.9)


def test_a_value_that_is_accepted_but_cannot_be_read_withholds_the_proof():
    model = fitted([LogisticRegression()], [1.0], [2.0])
    threat, row = Threat(default=Feature(missing_cost=0.1)), np.array([[1.0]])
    assert_exact(feint.evade(model, row, threat), 0.5, rel=1e-2)
    with sklearn.config_context(assume_finite=True), pytest.raises(feint.UnsupportedError, match="accepts nan"):
        feint.evade(model, row, threat, attack="linear-exact")


def test_lightgbm_keeps_the_tiniest_values_of_a_sparse_row():
    X = sparse.csr_matrix(np.repeat([[-1.0], [0.0], [1.0]], 20, axis=0))
    model = models.lightgbm().fit(X, np.repeat([0, 1, 1], 20))
    assert_exact(feint.evade(model, X[-1], Threat()), 1)


@pytest.mark.parametrize("learner", [models.lightgbm, models.tree])
@pytest.mark.parametrize("unit", [1e-3, 1, 1e9])
def test_a_rule_can_drag_a_column_that_has_no_max_a_long_way(learner, unit):
    X = pd.DataFrame({"bytes": [2e8, 6e8] * 10, "packets": 40.0})
    features = {"bytes": Feature(min=0, unit=unit), "packets": Feature(min=0, unit=10, cost=2)}
    threat = Threat(features=features, rules=["bytes <= 1000 * packets"])
    result = feint.evade(learner().fit(X, [1, 0] * 10), X[:1].assign(bytes=1000.0), threat)
    assert_exact(result, (4e8 - 1000) / unit + (4e5 - 40) / 5, rel=1e-4)


@pytest.mark.parametrize("container", [pd.DataFrame, np.array, pl.DataFrame])
@pytest.mark.parametrize("offset", [0, 100, 200])
def test_integers_that_float64_rounds_keep_true_bounds_and_their_untouched_cells(container, offset):
    def table(times):
        return container(np.column_stack([times, np.full(len(times), START)]))

    model = models.hist_boosting().fit(table(np.repeat([START, START + 10_000], 20)), np.repeat([1, 0], 20))
    later = START + offset + np.arange(10_000)
    cost = np.flatnonzero(model.predict(table(later)) == 0)[0]
    result = feint.evade(model, table(later[:1]), Threat())
    assert cost - 700 < result.table["lower"][0] <= cost
    assert np.asarray(result.examples)[0, 1] == START
    assert feint.evade(model, table(later[:1]), Threat(default=Feature(max_change=cost))).table["lower"][0] <= cost


def test_an_encoder_of_integers_that_float64_rounds_is_not_proved():
    X = pd.DataFrame({"id": [0, START] * 10})
    model = make_pipeline(make_column_transformer((pre.OneHotEncoder(), ["id"])), models.tree()).fit(X, [1, 0] * 10)
    with pytest.raises(feint.UnsupportedError, match="cannot tell from its neighbours"):
        feint.evade(model, X[:1], Threat(), attack="tree-exact")


def test_a_zero_that_an_imputer_stores_in_a_sparse_row_is_not_taken_for_absent():
    X = sparse.csr_matrix(np.array([[np.nan], [0.0], [1.0]] * 20))
    model = make_pipeline(SimpleImputer(strategy="constant"), models.xgboost(trees=20)).fit(X, [0, 1, 1] * 20)
    result = feint.evade(model, X[2], Threat(default=Feature(move="fixed", missing_cost=1)), queries=50)
    assert result.table[["lower", "upper"]].to_numpy().tolist() == [[0, 1]]
    assert "An imputer stores zeros" in result.notes[0]
