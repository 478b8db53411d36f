"""Attacks by queries fill missing values, and erase values in either way."""

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import feint
from feint import Feature, Threat

ROW = pd.DataFrame({"duration": [np.nan], "size": [5.0]})
ACCESS = pytest.mark.parametrize("access", ["scores", "decisions"])


def flags_short_flows(least):
    return lambda X: 0.9 - 0.8 * (X["duration"] >= least).to_numpy() + X["size"].to_numpy() / 1e9


@ACCESS
@pytest.mark.parametrize(
    ("duration", "least", "cost"),
    [
        (Feature(move="up", min=0), 0, 0),
        (Feature(move="up", min=0), 3, 3),
        (Feature(min=2, cost=2), 3, 2),
        (Feature(step=1, unit=10), 2.5, 0.3),
        (Feature(fill_cost=0.5), 3, 0.5),
        (Feature(fill_cost=np.inf), 0, np.inf),
        (Feature(move="fixed"), 0, np.inf),
    ],
)
def test_a_blank_is_filled_at_its_price(duration, least, cost, access):
    threat = Threat(access=access, features={"duration": duration})
    result = feint.evade(flags_short_flows(least), ROW, threat, threshold=0.5, queries=500)
    assert result.table["upper"].item() == pytest.approx(cost, rel=0.01)


@ACCESS
def test_a_value_is_erased_as_none_where_only_that_evades(access):
    X = pd.DataFrame({"referrer": pd.Series(["ads", "mail", None, np.nan] * 10, dtype=object)})
    model = make_pipeline(OneHotEncoder(), BernoulliNB()).fit(X, [1, 1, 0, 1] * 10)
    threat = Threat(access=access, features={"referrer": Feature(missing_cost=2)})
    result = feint.evade(model, X[:1], threat, queries=200)
    assert result.table["upper"].item() == 2
    assert result.examples["referrer"].item() is None
    assert not feint.evade(model, X.iloc[[0, 2, 3]], Threat(access=access), queries=200).found[0]
