"""The attacked rows alone may not show whether a column is of numbers or of categories."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import feint
from feint import Feature, Threat

SERVICES = [np.nan, "http", np.nan, "ftp"] * 10
FLOWS = pd.DataFrame({"service": pd.Series(SERVICES, dtype=object), "size": np.arange(40.0) % 5})
IS_BLANK = FLOWS["service"].isna().to_numpy()
THREAT = Threat(default=Feature(fill_cost=0.25))


def flags_all_but_http(learner, rows=FLOWS):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [0]), remainder="passthrough")
    return make_pipeline(encoder, learner).fit(rows, (FLOWS["service"] != "http") * 1)


@pytest.mark.parametrize("learner", [DecisionTreeClassifier(), LogisticRegression(), KNeighborsClassifier(1)])
@pytest.mark.parametrize("container", [lambda rows: rows, lambda rows: rows.to_numpy()], ids=["frame", "array"])
def test_blanks_are_filled_with_the_categories_that_the_model_lists(learner, container):
    model, rows = flags_all_but_http(learner, container(FLOWS)), container(FLOWS[IS_BLANK].head(2))

    result = feint.evade(model, rows, THREAT, queries=100, n_jobs=1)

    assert result.table["upper"].tolist() == [0.25, 0.25]
    assert np.asarray(result.examples)[:, 0].tolist() == ["http", "http"]
    assert THREAT.cost(rows, result.examples).tolist() == [0.25, 0.25]


def test_a_column_of_floats_takes_the_text_that_the_threat_lists():
    rows = pd.DataFrame({"service": [np.nan], "size": [1.0]})
    threat = Threat(features={"service": Feature(values=["http", "ftp"], cost=2)})

    result = feint.evade(lambda flows: (flows["service"] != "http").to_numpy(), rows, threat, queries=50, n_jobs=1)

    assert result.table["upper"].tolist() == [2]


def test_an_audit_fills_a_column_that_only_benign_rows_have():
    X = FLOWS[FLOWS["service"] != "ftp"]
    model, y = flags_all_but_http(DecisionTreeClassifier()), X["service"].isna() * 1

    result = feint.audit(model, X, y, THREAT.replace(budget=1), effort="quick", n_jobs=1)

    assert result.summary["evasion"]["evaded"] == 1
    assert result.summary["evasion"]["median_cost"] == 0.25


def test_nothing_is_proved_of_numbers_where_the_model_looks_for_text():
    hidden = make_pipeline(FunctionTransformer(), OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier())
    model = hidden.fit(FLOWS[["service"]].to_numpy(), IS_BLANK | (FLOWS["service"] == "ftp"))

    result = feint.evade(model, np.array([[80]], dtype=object), Threat(budget=5), queries=50, n_jobs=1)

    assert result.table["lower"].tolist() == [0]


def narrow_gap():
    """Only durations of about 2.5 pass."""
    durations = pd.DataFrame({"duration": [np.nan, 2.3, 2.5, 2.7, 9]})
    return make_pipeline(SimpleImputer(), DecisionTreeClassifier()).fit(durations, [1, 1, 0, 1, 1])


def test_none_alone_is_not_proved_safe_as_a_category_of_whole_numbers():
    rows = pd.DataFrame({"duration": [None]})

    result = feint.evade(narrow_gap(), rows, Threat(budget=5), queries=50, n_jobs=1)

    assert result.table["lower"].item() <= 2.5


def test_polars_integers_that_are_all_null_stay_numbers():
    rows = pl.DataFrame({"duration": pl.Series([None], dtype=pl.Int64)})

    result = feint.evade(narrow_gap(), rows, Threat(features={"duration": Feature(step=0.5)}), n_jobs=1)

    assert result.table["upper"].tolist() == [2.5]


def flags_all_but_none(table, values):
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression(C=100))
    return model.fit(table([*values, None] * 10), [1, 1, 0] * 10)


@pytest.mark.parametrize(
    "table",
    [lambda values: pd.DataFrame({"signed": values}, dtype=object), lambda values: pl.DataFrame({"signed": values})],
    ids=["pandas", "polars"],
)
def test_a_boolean_is_erased_with_the_none_that_the_encoder_learnt(table):
    model, threat = flags_all_but_none(table, [True, False]), Threat(default=Feature(missing_cost=0.5))

    result = feint.evade(model, table([True]), threat, n_jobs=1)

    assert result.table[["status", "upper"]].to_numpy().tolist() == [["exact", 0.5]]
    assert model.predict(result.examples).tolist() == [0]
    assert threat.cost(table([True]), result.examples).tolist() == [0.5]


def test_a_number_that_can_be_erased_with_none_is_not_proved_safe():
    def table(values):
        return pd.DataFrame({"port": values}, dtype=object)

    threat = Threat(budget=1, default=Feature(move="fixed", missing_cost=0.5))

    result = feint.evade(flags_all_but_none(table, [22, 80]), table([22]), threat, queries=50, n_jobs=1)

    assert result.table["lower"].item() <= 0.5


@pytest.mark.parametrize(("passing", "other"), [(np.nan, None), (None, np.nan)], ids=["NaN", "None"])
@pytest.mark.parametrize("container", [lambda rows: rows, lambda rows: rows.to_numpy()], ids=["frame", "array"])
def test_an_audits_examples_keep_the_kind_of_blank_that_evades(passing, other, container, tmp_path):
    X, y = container(pd.DataFrame({"referrer": ["ads", other, passing] * 10}, dtype=object)), [1, 1, 0] * 10
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)

    result = feint.audit(model, X, y, Threat(default=Feature(missing_cost=1)), effort="quick", n_jobs=1)
    result.save(tmp_path)

    for examples in (result.examples, feint.load(tmp_path).examples):
        assert model.predict(container(examples)).tolist() == [0] * 10
