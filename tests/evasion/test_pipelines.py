"""Proofs through preprocessing, in the user's raw columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from support import models
from support.properties import check, maybe, noisy_labels, seeds

import feint

pytestmark = pytest.mark.filterwarnings("ignore:.*(unknown categories|Bins whose width|constant|invalid value)")

WORDS = ["tcp", "udp", "icmp", "gre"]
NUMERIC = {
    "standard": lambda: make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler()),
    "min-max": lambda: make_pipeline(pre.MinMaxScaler(clip=True), SimpleImputer(strategy="median")),
    "robust": lambda: make_pipeline(SimpleImputer(), pre.RobustScaler(), pre.MaxAbsScaler()),
    "log": lambda: make_pipeline(SimpleImputer(), pre.FunctionTransformer(np.log1p), pre.StandardScaler()),
    "power": lambda: make_pipeline(SimpleImputer(), pre.PowerTransformer()),
    "quantile": lambda: make_pipeline(pre.QuantileTransformer(n_quantiles=20), SimpleImputer()),
    "normal": lambda: make_pipeline(
        SimpleImputer(), pre.QuantileTransformer(n_quantiles=9, output_distribution="normal")
    ),
    "bins": lambda: make_pipeline(SimpleImputer(), pre.KBinsDiscretizer(3, strategy="uniform", encode="onehot-dense")),
    "marker": lambda: make_pipeline(SimpleImputer(strategy="constant", fill_value=0), SimpleImputer(missing_values=0)),
    "union": lambda: make_union(
        make_pipeline(SimpleImputer(), pre.Binarizer(threshold=2)), MissingIndicator(features="all")
    ),
    "one-hot": lambda: pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
}
CATEGORICAL = {
    "one-hot": lambda: pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    "dropped": lambda: pre.OneHotEncoder(
        drop="first", handle_unknown="infrequent_if_exist", max_categories=4, sparse_output=False
    ),
    "imputed": lambda: make_pipeline(
        SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    ),
    "ordinal": lambda: pre.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=7
    ),
    "target": lambda: pre.TargetEncoder(cv=2),
}
FINAL = {
    "xgboost": models.xgboost,
    "lightgbm": models.lightgbm,
    "forest": models.full_forest,
    "hist": models.hist_boosting,
    "logistic": lambda seed: LogisticRegression(max_iter=1000),
}


def traffic(seed, dtype=np.float64):
    random = np.random.default_rng(seed)
    numbers = random.integers(0, 6, size=(150, 3)).astype(float)
    numbers[:, 2] %= 4
    numbers[random.random(numbers.shape) < 0.08] = np.nan
    protocol = [np.nan if np.isnan(code) else WORDS[int(code)] for code in numbers[:, 2]]
    X = pd.DataFrame({"size": numbers[:, 0].astype(dtype), "protocol": protocol, "count": numbers[:, 1].astype(dtype)})
    return X, noisy_labels(numbers, random)


def check_traffic(model, X, data, unseen=("new",)):
    def number():
        costs = {"cost": data.draw(st.sampled_from([1, 0.4])), "missing_cost": data.draw(maybe(0.7))}
        return feint.Feature(step=1, min=0, max=7, move=data.draw(st.sampled_from(["any", "any", "up"])), **costs)

    protocol = feint.Feature(cost=data.draw(st.sampled_from([0.6, 2])), missing_cost=data.draw(maybe(1.5)))
    whole = [*range(8), np.nan]
    check(model, X[:8], [whole, [*WORDS, *unseen, np.nan], whole], [number(), protocol, number()], data)


@pytest.mark.parametrize("numeric", NUMERIC)
@settings(max_examples=max(settings().max_examples // 2, 1))
@given(
    final=st.sampled_from(list(FINAL)),
    categorical=st.sampled_from(list(CATEGORICAL)),
    dtype=st.sampled_from([np.float64, np.float64, np.float32]),
    seed=seeds,
    data=st.data(),
)
def test_agrees_with_brute_force(numeric, final, categorical, dtype, seed, data):
    X, y = traffic(seed, dtype)
    columns = make_column_transformer(
        (CATEGORICAL[categorical](), ["protocol"]), (NUMERIC[numeric](), ["count", "size"])
    )
    check_traffic(make_pipeline(columns, FINAL[final](seed=seed)).fit(X, y), X, data)


@pytest.mark.parametrize("final", ["xgboost", "lightgbm", "forest", "logistic"])
@given(seed=seeds, data=st.data())
def test_sparse_output_and_an_encoder_that_refuses_new_categories(final, seed, data):
    X, y = traffic(seed)
    columns = make_column_transformer(
        (pre.OneHotEncoder(), ["protocol"]), (SimpleImputer(), [0, 2]), sparse_threshold=1
    )
    model = make_pipeline(columns, pre.MaxAbsScaler(), FINAL[final](seed=seed)).fit(X, y)
    assert columns.sparse_output_
    check_traffic(model, X, data, unseen=())


@pytest.mark.parametrize("final", FINAL)
@settings(max_examples=max(settings().max_examples // 3, 1))
@given(seed=seeds, data=st.data())
def test_nested_transformers_with_pandas_output_and_selection(final, seed, data):
    X, y = traffic(seed)
    plain = {"verbose_feature_names_out": False, "remainder": "passthrough"}
    inner = make_column_transformer((pre.StandardScaler(), ["size"]), **plain)
    first = make_column_transformer((make_pipeline(SimpleImputer(), inner), ["size", "count"]), **plain)
    second = make_column_transformer((CATEGORICAL["one-hot"](), ["protocol"]), **plain)
    steps = first, second, VarianceThreshold(), SelectKBest(k=5), FINAL[final](seed=seed)
    check_traffic(make_pipeline(*steps).set_output(transform="pandas").fit(X, y), X, data)


@pytest.mark.parametrize("library", [models.xgboost, models.forest, models.hist_boosting])
@pytest.mark.parametrize(
    "step", [pre.StandardScaler(), pre.PowerTransformer(), pre.QuantileTransformer(n_quantiles=50)]
)
def test_raw_cut_points_are_found_to_the_last_digits(library, step):
    random = np.random.default_rng(0)
    X = random.lognormal(3, 1, size=(300, 1))
    model = make_pipeline(step, library()).fit(X, X[:, 0] < 30)
    flagged, passed = 1.0, 200.0
    for _ in range(80):
        middle = (flagged + passed) / 2
        flagged, passed = (middle, passed) if model.predict([[middle]])[0] else (flagged, middle)
    table = feint.evade(model, np.array([[20.0]]), feint.Threat()).table
    assert table["status"][0] == "exact"
    assert table["lower"][0] <= passed - 20 <= table["upper"][0]


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_linear_model_behind_a_logarithm_meets_the_calculus(norm):
    random = np.random.default_rng(1)
    X = random.lognormal(1, 1, size=(400, 2))
    y = np.log1p(X) @ [1, 1.4] + random.normal(size=400) * 0.3 < 3.4
    model = make_pipeline(pre.FunctionTransformer(np.log1p), pre.StandardScaler(), LogisticRegression()).fit(X, y)
    rows = X[model.predict(X)][:5]
    weights = model[-1].coef_[0] / model[1].scale_
    table = feint.evade(model, rows, feint.Threat(norm=norm, default=feint.Feature(min=0))).table

    def cheapest(row):
        def cost(first):
            gap = model.decision_function([[row[0] + first, row[1]]])[0]
            second = max((1 + row[1]) * np.expm1(-gap / weights[1]), 0)
            return np.linalg.norm([first, second], {"l1": 1, "l2": 2, "linf": np.inf}[norm])

        return min(cost(0), minimize_scalar(cost, bounds=(0, cost(0)), options={"xatol": 1e-10}).fun)

    optimum = np.array([cheapest(row) for row in rows])
    assert (table["status"] == "exact").all()
    assert (table["lower"] <= optimum).all()
    np.testing.assert_allclose(table["upper"], optimum, rtol=2e-6)


def test_a_step_that_mixes_columns_is_named():
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) % 2
    model = make_pipeline(PCA(), models.forest()).fit(X, y)
    with pytest.raises(feint.UnsupportedError, match="PCA"):
        feint.evade(model, X, feint.Threat(), attack="tree-exact")


def test_a_column_that_the_pipeline_drops_need_not_be_there():
    X, y = traffic(0)
    columns = make_column_transformer((SimpleImputer(), ["size", "count"]))
    model = make_pipeline(columns, models.forest()).fit(X, y)
    whole, part = (feint.evade(model, rows, feint.Threat()).table for rows in (X, X[["count", "size"]]))
    np.testing.assert_allclose(whole["upper"], part["upper"])


@pytest.mark.parametrize("final", ["xgboost", "lightgbm", "forest", "logistic"])
@pytest.mark.parametrize(
    ("file", "label", "dropped"),
    [
        ("nsl_kdd_train20.csv.gz", "label", ["attack_type", "difficulty"]),
        ("unsw_nb15_test.csv.gz", "label", ["attack_cat"]),
        ("adult.csv.gz", "income", ["split"]),
    ],
)
def test_real_pipelines_give_exact_rows_that_replay(read_data, file, label, dropped, final):
    X = read_data(file).drop(columns=dropped).sample(4000, random_state=0).replace("?", np.nan)
    y = X.pop(label).isin([1, ">50K"]).astype(int)
    numeric = X.select_dtypes("number").columns
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), pre.StandardScaler()), numeric),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")),
            X.columns.difference(numeric),
        ),
    )
    estimator = FINAL[final](seed=0) if final == "logistic" else FINAL[final](trees=40, depth=5)
    model, threat = make_pipeline(columns, estimator).fit(X, y), feint.Threat.infer(X)
    rows = X[model.predict(X) == 1][:40]
    result = feint.evade(model, rows, threat)
    assert (result.table["status"] == "exact").mean() >= 0.95
    assert (model.predict(result.examples) == 0).all()
    assert threat.allows(rows[result.found], result.examples).all()
    assert (result.examples.dtypes == rows.dtypes).all()


@pytest.mark.parametrize(
    "imputer",
    ["passthrough", SimpleImputer(strategy="constant"), SimpleImputer(missing_values=None, strategy="constant")],
)
def test_none_is_the_category_that_scikit_learn_takes_it_for(imputer):
    X = pd.DataFrame({"d": pd.Series(["x", "y", None] * 20, dtype=object)})
    model = make_pipeline(imputer, pre.OneHotEncoder(), LogisticRegression()).fit(X, [1, 1, 0] * 20)
    result = feint.evade(model, X[:3], feint.Threat(default=feint.Feature(values=["x"], missing_cost=2)))
    assert result.table["upper"].tolist() == [2, 2, 0]
    assert result.examples["d"].tolist() == [None] * 3


def test_lightgbm_behind_a_transformer_that_returns_objects():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=200), "flag": random.random(200) > 0.5, "kind": "x"})
    columns = make_column_transformer((pre.OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(columns, models.lightgbm()).fit(X, X["a"] > 0.3)
    assert set(feint.evade(model, X[:20], feint.Threat()).table["status"]) == {"missed", "exact"}
