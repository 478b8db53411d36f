"""A hardened model's own predict is the hardened decision."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, OneClassSVM
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from xgboost import XGBClassifier

import feint
from feint.defenses.operating_point import Scale
from feint.defenses.scoring import flagged
from feint.models.loading import load_model
from feint.models.recipe import learner_of, refit

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
THREAT = feint.Threat("linf", budget=0.2)
XGB, LGBM = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}, {"n_estimators": 6, "n_jobs": 1, "verbose": -1}


def rows(count, seed=0, classes=2):
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, count)
    return (random.normal(size=(count, 3)) + 1.5 * np.eye(3)[y]).astype(np.float32), y


def module(*layers):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), *layers)


def onnx(model):
    return lambda X, y: to_onnx(model.fit(X, y), X[:1], options={"zipmap": False})


OWN_KIND = {
    "xgboost": XGBClassifier(**XGB),
    "dart": XGBClassifier(**XGB, booster="dart", rate_drop=0.5),
    "gblinear": XGBClassifier(n_estimators=6, booster="gblinear", n_jobs=1),
    "xgboost booster": lambda X, y: XGBClassifier(**XGB).fit(X, y).get_booster(),
    "lightgbm": LGBMClassifier(**LGBM, sigmoid=2),
    "lightgbm forest": LGBMClassifier(**LGBM, boosting_type="rf", subsample=0.5, subsample_freq=1),
    "linear leaves": lambda X, y: LGBMClassifier(**LGBM, linear_tree=True).fit(X, y).booster_,
    "catboost": CatBoostClassifier(6, verbose=False, allow_writing_files=False, thread_count=1),
    "tree": DecisionTreeClassifier(max_depth=4),
    "forest": ensemble.RandomForestClassifier(10, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=6),
    "histograms": ensemble.HistGradientBoostingClassifier(max_iter=6),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "search": GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2),
    "linear svm": LinearSVC(fit_intercept=False),
    "ridge": RidgeClassifier(),
    "bayes": BernoulliNB(),
    "perceptron": MLPClassifier(4, max_iter=30, random_state=0),
    "recipe": lambda X, y: feint.TorchRecipe(module(nn.Linear(4, y.max() + 1)), 1, random_state=0).fit(X, y),
    "onnx forest": onnx(ensemble.RandomForestClassifier(10, max_depth=4, random_state=0)),
    "onnx boosting": onnx(ensemble.GradientBoostingClassifier(n_estimators=6)),
    "onnx logistic": onnx(LogisticRegression()),
    "onnx perceptron": onnx(MLPClassifier(4, max_iter=30, random_state=0)),
    "logits": lambda X, y: module(nn.Linear(4, y.max() + 1)),
    "softmax": lambda X, y: module(nn.Linear(4, y.max() + 1), nn.Softmax(1)),
}
TWO_CLASSES = {
    "raw margins": XGBClassifier(**XGB, objective="binary:logitraw"),
    "exponential": ensemble.GradientBoostingClassifier(n_estimators=6, loss="exponential"),
    "kernel": SVC(),
    "logit": lambda X, y: module(nn.Linear(4, 1)),
    "sigmoid": lambda X, y: module(nn.Linear(4, 1), nn.Sigmoid()),
}
WRAPPED = {
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(10)),
    "calibrated": CalibratedClassifierCV(LinearSVC(), cv=2),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=6),
    "huber": SGDClassifier("modified_huber", alpha=0.1, random_state=0),
    "thresholded": FixedThresholdClassifier(LogisticRegression(), threshold=2, response_method="decision_function"),
}


def check_moved(build, goal, classes=2):
    """Sets the threshold at a score that rows have, and compares on fresh rows. Returns the model and its copy."""
    (X, y), fresh = rows(300, 0, classes), rows(500, 1, classes)[0]
    model = refit(build, X, y, 0) if hasattr(build, "fit") else build(X, y)
    scale = Scale.of(model, X, goal)
    before = scale.scores(model, fresh)
    threshold = float(np.quantile(before[before < before.max()], 0.7, method="lower"))
    threshold += 1e-6 * scale.by_lead  # rows that tie in their margins differ by rounding in their leads
    served = scale.served(model, threshold, X, is_given=not scale.by_lead)
    decisions = flagged(served.model, fresh, goal, None)
    assert (decisions != (before >= threshold)).sum() <= 1
    assert (scale.scores(model, fresh) == before).all()
    assert (served.threshold is None) == scale.by_lead
    assert (decisions != flagged(served.model, fresh, goal, served.threshold)).sum() <= 1
    return model, served.model


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("name", OWN_KIND | TWO_CLASSES)
def test_a_model_of_two_classes_holds_the_threshold_itself(name, positive):
    model, moved = check_moved((OWN_KIND | TWO_CLASSES)[name], {"positive": positive})
    assert type(learner_of(moved)) is type(learner_of(model))


@pytest.mark.parametrize("goal", [{"positive": 1}, {"benign": 2}])
@pytest.mark.parametrize("name", OWN_KIND)
def test_a_model_of_three_classes_does_too(name, goal):
    model, moved = check_moved(OWN_KIND[name], goal, 3)
    assert type(learner_of(moved)) is type(learner_of(model))


@pytest.mark.parametrize("build", [ensemble.IsolationForest(n_estimators=10), OneClassSVM()])
def test_an_outlier_detector_does_too(build):
    check_moved(lambda X, y: build.fit(X), {"positive": -1})


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("name", WRAPPED)
def test_any_other_classifier_is_wrapped_and_can_be_loaded_and_refitted(name, positive, tmp_path):
    (X, y), (_, moved) = rows(300), check_moved(WRAPPED[name], {"positive": positive})
    assert type(learner_of(moved)) is FixedThresholdClassifier
    skops.io.dump(moved, tmp_path / "model.skops")
    assert (load_model(str(tmp_path / "model.skops")).predict(X) == moved.predict(X)).all()
    assert (refit(moved, X, y, 0).predict(X) == moved.predict(X)).mean() > 0.95


@pytest.mark.parametrize(("classes", "goal"), [(2, {"positive": 0}), (3, {"benign": 0})])
def test_predict_gives_the_figures_on_fresh_rows(classes, goal):
    (X, y), (fresh, labels) = rows(1500, 0, classes), rows(6000, 1, classes)
    model, malicious = XGBClassifier(**XGB).fit(X, y), (labels == 0) == ("positive" in goal)
    stored = pickle.dumps(model)
    result = feint.harden(model, X, y, THREAT, "binning", fpr=0.05, rows=200, n_jobs=1, **goal)
    chosen, flags = result.table[result.table["chosen"]].squeeze(), flagged(result.model, fresh, goal, None)
    assert pickle.dumps(model) == stored
    assert flags[~malicious].mean() == pytest.approx(0.05, abs=0.025)
    assert flags[malicious].mean() == pytest.approx(chosen["detected"], abs=0.08)


def test_an_unchanged_model_is_reported_at_its_own_decisions():
    X = np.r_[np.linspace(0, 0.1, 60), np.linspace(0.9, 1, 60)][:, None]
    model = LogisticRegression().fit(X, y := np.arange(120) // 60)
    result = feint.harden(model, X, y, feint.Threat(budget=0.6), "regularization", max_loss=0, n_jobs=1)
    assert (feint.evade(model, X[60:], feint.Threat(budget=0.6)).table["upper"] < 0.6).all()
    assert result.table["proved"][0] == 0


def test_a_function_cannot_hold_a_threshold_and_the_result_says_so():
    X, y = rows(200)
    result = feint.harden(lambda rows: rows[:, 1] / 10 + 0.5, X, y, THREAT, fpr=0.1, rows=8, queries=20, n_jobs=1)
    assert result.needs_threshold
    assert f"at least {result.threshold!r}" in result.verdict


def test_a_model_of_three_classes_with_no_intercept_to_move_says_so_too():
    X, y = rows(90, 0, 3)
    result = feint.harden(SVC(), X, y, THREAT, "regularization", benign=0, fpr=0.1, rows=4, queries=10, n_jobs=1)
    assert result.needs_threshold == (result.method is None)
    assert result.table["false_positive_rate"][result.table["chosen"]].item() <= 0.1


FILES = {
    "m.skops": lambda X, y, path: skops.io.dump(XGBClassifier(**XGB).fit(X, y), path),
    "ada.skops": lambda X, y, path: skops.io.dump(ensemble.AdaBoostClassifier(n_estimators=6).fit(X, y), path),
    "m.json": lambda X, y, path: XGBClassifier(**XGB).fit(X, y).save_model(path),
    "m.txt": lambda X, y, path: LGBMClassifier(**LGBM).fit(X, y).booster_.save_model(path),
    "m.cbm": lambda X, y, path: refit(OWN_KIND["catboost"], X, y, 0).save_model(path),
    "m.onnx": lambda X, y, path: Path(path).write_bytes(OWN_KIND["onnx forest"](X, y).SerializeToString()),
    "m.pt": lambda X, y, path: torch.save(feint.TorchRecipe(nn.Linear(3, 1), rate=0.1).fit(X, y).module_, path),
}


@pytest.mark.parametrize("name", FILES)
def test_the_written_file_needs_no_threshold(name, tmp_path, monkeypatch, feint_command):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    FILES[name](*rows(300), name)
    for path, (X, y) in {"train.csv": rows(300), "test.csv": rows(100, 1)}.items():
        pd.DataFrame(X).assign(kind=y).to_csv(path, index=False)
    Path("threat.toml").write_text('norm = "linf"\nbudget = 0.2\n')
    usual = ["--label", "kind", "--threat", "threat.toml", "--jobs", 1, "--json", *["--trust"] * (name == "m.pt")]
    monkeypatch.setattr("feint.defenses.catalog.METHODS", {"centred-cuts": feint.defenses.CentredCuts})
    outcome = feint_command("harden", name, "train.csv", *usual, "--fpr", 0.05, "--out", "out")
    assert outcome.code == 0, outcome.err
    record = json.loads(outcome.out)
    assert record["model_file"] == f"model{Path(name).suffix}"

    def audited(*options):
        outcome = feint_command(
            "audit", f"out/{record['model_file']}", "test.csv", *usual, "--effort", "quick", *options
        )
        return [json.loads(outcome.out)["evasion"][key] for key in ("proved_safe", "at_risk", "evaded")]

    figures = audited()
    assert figures == audited("--threshold", record["threshold"])
    assert figures[0] > 0.1  # the proofs are kept
    X, y = rows(2000, 2)
    written = load_model(f"out/{record['model_file']}", trust=name == "m.pt")
    assert flagged(written, X[y == 0], {"positive": 1}, None).mean() < 0.14
