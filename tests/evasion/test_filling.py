"""Filling in missing values: its price, and what each search makes of it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from support import models

import feint
from feint import Feature, Threat
from feint.core.record import Record
from feint.report.threat_text import feature_rows

BLANK = pd.DataFrame({"dur": [np.nan], "size": [2.0]})


def only(norm="l1", rules=(), **features):
    return Threat(norm, default=Feature(move="fixed"), features=features, rules=rules)


def durations():
    """Short and missing durations are flagged."""
    dur = np.tile([np.nan, 0, 1, 2, 3, 4, 5, 6, 7, 8], 30)
    return pd.DataFrame({"dur": dur, "size": 2.0}), (~(dur > 4)).astype(int)


@pytest.mark.parametrize(
    ("feature", "filled", "cost"),
    [
        (Feature(cost=2, unit=4), -6, 3),
        (Feature(move="up", max_ratio=0.1), 0, 0),
        (Feature(min=10), 13, 3),
        (Feature(max=-1), -5, 4),
        (Feature(values=[80, 443], cost=2), 443, 2),
        (Feature(missing_cost=0.5), 99, 0.5),
        (Feature(missing_cost=0.5, fill_cost=7), 99, 7),
        (Feature(move="fixed", fill_cost=7), 99, 7),
    ],
)
def test_the_price_of_filling(feature, filled, cost):
    assert Threat(default=feature).allows([[np.nan]], [[filled]])
    assert Threat(default=feature).cost([[np.nan]], [[filled]]) == cost
    assert Threat("l0", default=feature).cost([[np.nan]], [[filled]]) == feature.cost


@pytest.mark.parametrize("attack", [None, "milp"])
@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize(
    ("settings", "cost"), [({}, 2.5), ({"min": 2}, 1.5), ({"fill_cost": 0.25}, 0.25), ({"fill_cost": np.inf}, np.inf)]
)
@pytest.mark.parametrize("final", ["trees", "linear"])
def test_the_cheapest_filling_is_found_and_proved(final, settings, cost, norm, attack):
    linear = make_pipeline(SimpleImputer(strategy="constant"), LogisticRegression())
    model = (models.lightgbm() if final == "trees" else linear).fit(*durations())
    result = feint.evade(
        model, BLANK, only(norm, dur=Feature(step=1, unit=2, **{"min": -9, "max": 20} | settings)), attack=attack
    )
    assert result.table[["lower", "upper"]].iloc[0].tolist() == pytest.approx([cost, cost], rel=1e-5)


def test_a_network_is_proved_only_up_to_the_price_of_filling():
    network = MLPClassifier((4,), solver="lbfgs", random_state=0)
    model = make_pipeline(SimpleImputer(strategy="constant"), network).fit(*durations())
    threat = only(dur=Feature(step=1, min=0))
    for attack in (None, "crown"):
        lower = feint.evade(model, BLANK, threat, attack=attack).table["lower"][0]
        assert 4 < lower <= 5
    assert feint.evade(model, BLANK, threat).table["upper"][0] == 5


def test_a_filled_value_must_keep_the_rules():
    model = models.lightgbm().fit(*durations())
    threat = only(rules=["dur + 1 <= size"], dur=Feature(step=1), size=Feature(step=1))
    result = feint.evade(model, BLANK, threat)
    assert result.examples.to_numpy().tolist() == [[5, 6]]
    assert result.table[["status", "upper"]].iloc[0].tolist() == ["exact", 9]


def test_a_ban_on_filling_survives_the_threat_file_and_the_stored_results(tmp_path):
    (tmp_path / "threat.toml").write_text("budget = 9\n[features]\ndur = { fill_cost = inf, missing_cost = 2 }")
    threat, (X, y) = Threat.from_file(tmp_path / "threat.toml"), durations()
    record = feint.audit(models.lightgbm().fit(X, y), X, y, threat, effort="quick").record
    stored = Record.from_json(record.to_json().encode(), "results.json")
    assert Threat.from_dict(stored.threat).features["dur"].fill_cost == np.inf
    assert stored.features == record.features
    row = ["dur"], "Up or down, may be blanked, never filled", "1 per 1; 2 to blank"
    assert row in feature_rows(stored.features, "l1")
