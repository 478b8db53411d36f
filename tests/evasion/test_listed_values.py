"""A misspelt category in a threat would leave the real one untried."""

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import models

import feint
from feint import Feature, Threat

X = pd.DataFrame({"plan": ["Pay As You Go", "Prepaid", "Contract 12", "80"] * 10})
MODEL = make_pipeline(OneHotEncoder(handle_unknown="ignore"), models.tree()).fit(X, [1, 0, 1, 1] * 10)


def attack(model=MODEL, reference=None, **settings):
    return feint.evade(model, X[:1], Threat(features={"plan": Feature(**settings)}), reference=reference)


@pytest.mark.parametrize("typed", ["prepaid", "Prepaid ", "Pre-paid", "Prepiad", "Prepayd", "Prep"])
def test_a_slip_is_refused_by_name(typed):
    with pytest.raises(feint.ThreatError, match=f"{typed!r} for column 'plan'.*'Prepaid'"):
        attack(values=[typed])


def test_a_number_does_not_stand_for_text():
    with pytest.raises(feint.ThreatError, match="80"):
        attack(values=[80])


def test_the_reference_rows_know_the_spelling_when_the_model_lists_nothing():
    with pytest.raises(feint.ThreatError, match="'Prepaid'"):
        attack(lambda rows: (rows["plan"] != "Prepaid").to_numpy(), X[1:2], values=["PREPAID"])


@pytest.mark.parametrize(
    ("settings", "status", "noted"),
    [
        ({"values": ["Prepaid"]}, "exact", False),
        ({"values": ["Prepaid", "prepaid"]}, "exact", True),
        ({"values": ["Family"]}, "impossible", True),
        ({"values": ["Contract 24"]}, "impossible", True),
        ({"values": ["prepaid"], "new_values": ["prepaid"]}, "impossible", False),
    ],
)
def test_a_new_category_stays_possible(settings, status, noted):
    result = attack(**settings)
    assert result.table["status"][0] == status
    assert any("new categories" in note for note in result.notes) == noted
