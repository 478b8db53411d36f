"""Hardening's figures on tables full of copies."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from support import models
from xgboost import XGBClassifier

import feint
from feint.defenses.repeats import Sample, recurring


def harden(model, X, y, method="centred-cuts", budget=0.1, **more):
    return feint.harden(model, X, y, feint.Threat("linf", budget=budget), method, n_jobs=1, **more)


def apart(count):
    """Whole numbers, so that XGBoost cuts a hair from the malicious rows."""
    y = np.arange(count) % 2
    return np.column_stack([y, np.random.default_rng(0).random(count)]), y


@pytest.mark.parametrize("times", [60, 2000])
@pytest.mark.parametrize("rows", [24, 1000])
def test_a_flood_counts_as_often_as_it_occurs(times, rows):
    X, y = apart(200)
    # Only a model that has met this row flags it, and it is one step from the benign rows.
    X, y = np.vstack([X, np.tile([0, 1.05], (times, 1))]), np.r_[y, np.ones(times, int)]
    result = harden(DecisionTreeClassifier(), X, y, fpr=0.01, rows=rows)
    assert result.table["detected"].tolist() == [1, 1]
    assert result.table["proved"].tolist() == pytest.approx([100 / (100 + times)] * 2)
    assert any(f"{times:,} rows are copies of 1 " in note for note in result.notes)


def test_detection_is_the_finished_models_where_its_threshold_falls_past_a_flood():
    random = np.random.default_rng(0)
    benign, varied = random.random((600, 2)), random.random((300, 2)) + np.array([2, 0])
    X = np.vstack([benign, varied, np.repeat([[0.5, 3], [-2, 0.5], [0.5, -2]], 500, axis=0)])
    y = np.repeat([0, 1], [600, 1800])
    model = XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1).fit(X, y)
    result = feint.harden(model, X, y, feint.Threat(budget=0.1), "centred-cuts", fpr=0.01, n_jobs=1)
    (chosen,) = result.table[result.table["chosen"]].itertuples()
    assert chosen.proved <= chosen.detected <= result.model.predict(X[y == 1]).mean() + 0.03


def test_no_more_is_proved_than_detected_whichever_rows_are_attacked():
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    X, times = random.normal(size=(400, 2)) + y[:, None], random.integers(1, 9, 400)
    for seed in range(3):
        table = harden(models.tree(), X.repeat(times, 0), y.repeat(times), budget=1e-9, rows=12, seed=seed).table
        assert (table["proved"] <= table["unbeaten"]).all()
        assert (table["unbeaten"] <= table["detected"]).all()


def test_repeating_every_row_narrows_no_interval():
    X, y = apart(60)
    once, often = (harden(models.xgboost(), X.repeat(times, 0), y.repeat(times)) for times in (1, 30))
    assert once.method == often.method == "centred-cuts"
    assert re.findall(r"interval (.*?)\)", once.verdict) == re.findall(r"interval (.*?)\)", often.verdict) != []


def test_a_gain_on_a_few_rows_is_chance_however_often_they_occur():
    X, y = apart(60)
    X[y == 1, 0] = np.r_[1, 1, 1, np.full(27, 5)]
    result = harden(models.xgboost(), X.repeat(30, 0), y.repeat(30))
    assert result.table["proved"][1] > result.table["proved"][0]
    assert result.method is None


def test_a_column_that_the_model_drops_does_not_part_copies():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.random(100).repeat(6), "id": np.arange(600)})
    model = make_pipeline(make_column_transformer(("passthrough", ["size"])), DecisionTreeClassifier())
    result = harden(model, X, random.integers(0, 2, 100).repeat(6), budget=1e-9, rows=4)
    assert result.table["detected"][0] < 0.8  # a model that recalled them would catch all


def test_oversampling_is_no_flood():
    copies = np.r_[np.arange(100), np.random.default_rng(0).integers(100, 120, 1000), np.zeros(50, int)]
    kinds = np.r_[np.zeros(100, int), np.ones(1000, int), np.zeros(50, int)]
    assert (recurring(copies, kinds) == (copies == 0)).all()


def test_the_attacked_rows_stand_for_all():
    copies = np.r_[np.zeros(500, int), np.arange(1, 301)]
    sample = Sample.drawn(copies[:0], copies, 11, np.random.default_rng(0))
    assert sample.weights.tolist() == [500] + [30] * 10
