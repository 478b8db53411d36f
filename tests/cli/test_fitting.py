"""A file's text must reach the model as the values that it was trained on."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from scipy.stats import loguniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import models

from feint.models.loading import load_model

QUICK = ("--label", "y", "--no-advice", "--no-ladder")


@pytest.mark.parametrize("levels", [[" Private", " State"], ["080", "443"], ["None", "NA"], [80, 443]], ids=str)
@pytest.mark.parametrize("kind", ["pipeline", "xgboost", "lightgbm", "hist"])
def test_categories_are_read_as_the_model_knows_them(feint_command, workspace, kind, levels):
    X = pd.DataFrame({"n": np.arange(61) % 3, "c": pd.Categorical([*levels * 30, None])})
    y = (X["c"] == levels[0]).astype(int)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["c"]), remainder="passthrough")
    learners = {
        "pipeline": make_pipeline(encoder, models.tree()),
        "lightgbm": models.lightgbm(),
        "hist": models.hist_boosting(),
    }
    skops.io.dump(learners.get(kind, models.xgboost(enable_categorical=True)).fit(X, y), "m.skops")
    X.assign(y=y).to_csv("d.csv", index=False)
    outcome = feint_command("audit", "m.skops", "d.csv", *QUICK, "--json", "--trust")
    figures = json.loads(outcome.out or pytest.fail(outcome.err))["evasion"]
    assert (figures["missed"], figures["false_positive_rate"], figures["exact"]) == (0, 0, 1)


def test_text_that_looks_like_numbers_and_a_class_called_none(feint_command, workspace, mail):
    X, y, _ = mail
    X.assign(source="192.168.100.100", ports="22,25", y=y.replace("ham", "None")).to_csv("d.csv", index=False)
    outcome = feint_command("audit", "model.json", "d.csv", *QUICK, "--benign", "None", "--json")
    assert json.loads(outcome.out)["evasion"]["rows"] == (y == "spam").sum()


def test_rules_and_patterns_follow_the_columns_spelling(feint_command, workspace, mail):
    mail[0].rename(columns=str.upper).assign(y=(mail[1] == "spam").astype(int))[:30].to_csv("d.csv", index=False)
    Path("t.toml").write_text('rules = ["LINKS <= 99 + SENDER_AGE"]\n[features]\n"SENDER*" = { move = "fixed" }')
    outcome = feint_command("audit", "model.json", "d.csv", *QUICK, "--threat", "t.toml")
    assert outcome.code == 0, outcome.err
    assert "taken to move in steps of 1: 'links', 'has_attachment'." in outcome.out


def test_a_module_that_exits_cannot_pass_a_gate(feint_command, workspace):
    Path("quitter.py").write_text("raise SystemExit(0)")
    assert feint_command("audit", "quitter:model", "mail.csv", "--label", "kind").code == 2


def test_a_model_that_fails_midway_leaves_its_finished_rows(feint_command, workspace):
    Path("flaky.py").write_text(
        "calls = iter(range(40))\ndef score(X):\n    next(calls)\n    return X['links'] / 8 + X['caps ratio'] / 2\n"
    )
    outcome = feint_command(
        "audit", "flaky:score", "mail.csv", "--label", "kind", "--positive", "spam", "--threshold", 0.5, "--out", "out"
    )
    assert outcome.code == 2
    assert (pd.read_csv("out/partial/evasion.csv")["status"] == "bounded").any()


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, scoring="roc_auc"),
        RandomizedSearchCV(LogisticRegression(), {"C": loguniform(0.1, 1)}, n_iter=2, cv=2),
        TunedThresholdClassifierCV(LogisticRegression(), cv=2),
        CalibratedClassifierCV(LogisticRegression(), cv=2, ensemble=False),
        make_sampling_pipeline(SelectKBest(k=2), SMOTE(), LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_supported_models_load_from_skops_without_trust(tmp_path, mail, model):
    X = mail[0] / mail[0].max()
    skops.io.dump(model.fit(X, mail[1]), tmp_path / "m.skops")
    assert (load_model(str(tmp_path / "m.skops")).predict(X) == model.predict(X)).all()
