"""A model that gives only a score is attacked at a threshold, and labels are not taken for scores."""

import itertools
import json

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support.command import run

import feint

RANDOM = np.random.default_rng(0)
X = RANDOM.integers(0, 8, size=(300, 2)).astype(float)
y = (X @ [1, 0.6] + RANDOM.normal(0, 1, 300) > 6).astype(int)
GRID = np.array(list(itertools.product(range(8), repeat=2)), dtype=float)
THREAT = feint.Threat(default=feint.Feature(step=1, min=0, max=7))
FEW = {"n_estimators": 8, "random_state": 0}
XGB, LGBM = {"n_jobs": 1, **FEW}, {"n_jobs": 1, "verbose": -1, **FEW}
CAT = {"iterations": 8, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def log_loss(labels, margins):
    chances = 1 / (1 + np.exp(-margins))
    return chances - labels, chances * (1 - chances)


def xgboost_booster(**settings):
    return xgboost.train({"nthread": 1, **settings}, xgboost.DMatrix(X, y), 8)


PROVED = {
    "tree": lambda: DecisionTreeRegressor(max_depth=4).fit(X, y),
    "forest": lambda: ensemble.RandomForestRegressor(max_depth=4, **FEW).fit(X, y),
    "gradient boosting": lambda: ensemble.GradientBoostingRegressor(loss="huber", **FEW).fit(X, y),
    "histogram": lambda: ensemble.HistGradientBoostingRegressor(max_iter=8).fit(X, y),
    "pipeline": lambda: make_pipeline(StandardScaler(), linear_model.Ridge()).fit(X, y),
    "search": lambda: GridSearchCV(DecisionTreeRegressor(), {"max_depth": [3]}, cv=2).fit(X, y),
    "xgboost": lambda: xgboost.XGBRegressor(missing=0, **XGB).fit(X, y),
    "xgboost logistic": lambda: xgboost.XGBRegressor(objective="reg:logistic", **XGB).fit(X, y),
    "xgboost own loss": lambda: xgboost.XGBRegressor(objective=log_loss, **XGB).fit(X, y),
    "xgboost ranker": lambda: xgboost.XGBRanker(**XGB).fit(X, y, group=[300]),
    "xgboost booster": lambda: xgboost_booster(booster="dart", rate_drop=0.3),
    "xgboost raw booster": lambda: xgboost_booster(objective="binary:logitraw"),
    "lightgbm": lambda: lightgbm.LGBMRegressor(**LGBM).fit(X, y),
    "lightgbm own loss": lambda: make_pipeline(lightgbm.LGBMClassifier(objective=log_loss, **LGBM)).fit(X, y),
    "lightgbm ranker": lambda: lightgbm.LGBMRanker(**LGBM).fit(X, y, group=[300]),
    "catboost": lambda: catboost.CatBoostRegressor(**CAT).fit(X, y),
    "catboost ranker": lambda: catboost.CatBoostRanker(**CAT).fit(X, y, group_id=np.arange(300) // 30),
}
ONLY_ATTACKED = {
    "neighbours": lambda: KNeighborsRegressor(15).fit(X, y),
    "histogram poisson": lambda: ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=8).fit(X, y),
    "xgboost poisson": lambda: xgboost_booster(objective="count:poisson"),
    "xgboost linear": lambda: xgboost_booster(booster="gblinear"),
    "lightgbm sqrt": lambda: lightgbm.LGBMRegressor(reg_sqrt=True, **LGBM).fit(X, y),
    "lightgbm forest": lambda: lightgbm.LGBMRegressor(boosting_type="rf", colsample_bytree=0.5, **LGBM).fit(X, y),
    "catboost poisson": lambda: catboost.CatBoostRegressor(loss_function="Poisson", **CAT).fit(X, y),
}


def scores_of(model, rows):
    return model.predict(xgboost.DMatrix(rows) if isinstance(model, xgboost.Booster) else rows).astype(float)


def costs_at(model):
    """A threshold between two of its scores, the rows that it flags, and what each costs by brute force."""
    levels = np.unique(scores := scores_of(model, GRID))
    threshold = float(levels[len(levels) // 2 - 1 :][:2].mean())
    flagged = scores >= threshold
    return threshold, GRID[flagged], np.abs(GRID[flagged, None] - GRID[~flagged]).sum(axis=2).min(axis=1)


@pytest.mark.parametrize("name", PROVED | ONLY_ATTACKED)
def test_a_score_costs_what_brute_force_finds(name):
    model = (PROVED | ONLY_ATTACKED)[name]()
    threshold, rows, costs = costs_at(model)
    result = feint.evade(model, rows[::6], THREAT, threshold=threshold, queries=100, n_jobs=1)
    excess = result.table["upper"] - costs[::6]
    assert excess.between(0, 0 if name in PROVED else 1).all()
    np.testing.assert_allclose(result.table["lower"], costs[::6] * (name in PROVED), rtol=1e-5)
    assert (scores_of(model, result.examples) < threshold).all()
    with pytest.raises(feint.FeintError, match="Say at which it flags a row, with threshold="):
        feint.evade(model, rows, THREAT)


@pytest.mark.parametrize("model", [DecisionTreeRegressor(max_depth=4), linear_model.Ridge()], ids=["tree", "ridge"])
def test_a_regressor_in_onnx_is_not_taken_for_a_logit(model):
    threshold, rows, costs = costs_at(model.fit(X, y))
    graph = to_onnx(model, X[:1].astype(np.float32))
    result = feint.evade(graph, rows[::6], THREAT, threshold=threshold, queries=100, n_jobs=1)
    np.testing.assert_allclose(result.table["upper"], costs[::6])
    with pytest.raises(feint.FeintError, match="threshold="):
        feint.evade(graph, rows, THREAT)


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), xgboost.XGBRegressor(**XGB)], ids=["tree", "xgboost"])
def test_several_outputs_are_refused(model):
    with pytest.raises(feint.FeintError, match="has several outputs"):
        feint.evade(model.fit(X, X), X, THREAT, threshold=1)


def test_an_audit_sets_a_regressors_threshold_from_an_fpr():
    model, words = PROVED["forest"](), np.array(["normal", "attack"])[y]
    settings = {"positive": "attack", "effort": "quick", "n_jobs": 1}
    summary = feint.audit(model, X, words, THREAT.replace(budget=1), fpr=0.1, **settings).summary["evasion"]
    spared = np.sort(model.predict(X[y == 0]))[::-1][int(0.1 * (y == 0).sum())]
    assert summary["missed"] == pytest.approx(np.mean(model.predict(X[y == 1]) <= spared))
    with pytest.raises(feint.FeintError, match="threshold="):
        feint.audit(model, X, words, THREAT, **settings)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("xgboost booster", "model.json"),
        ("catboost", "model.cbm"),
        ("catboost poisson", "model.cbm"),
        ("lightgbm", "model.txt"),
        ("gradient boosting", "model.skops"),
    ],
)
def test_the_command_audits_a_regressors_file(name, file, tmp_path, capfd):
    model, path = (PROVED | ONLY_ATTACKED)[name](), str(tmp_path / file)
    skops.io.dump(model, path) if file.endswith("skops") else getattr(model, "booster_", model).save_model(path)
    np.save(tmp_path / "rows.npy", np.column_stack([X, y])[:40])
    threshold = costs_at(model)[0]
    words = ["audit", path, tmp_path / "rows.npy", "--label=-1", "--budget", 1, "--effort", "quick", "--jobs", 1]
    words += ["--queries", 20, "--json", "--out", tmp_path / "out"]
    outcome = run(capfd, *words, "--threshold", threshold)
    assert outcome.code == 0, outcome.err
    missed = np.mean(scores_of(model, X[:40][y[:40] == 1]) < threshold)
    assert json.loads(outcome.out)["evasion"]["missed"] == pytest.approx(missed)
    assert "--threshold" in run(capfd, *words).err


def test_a_regressor_of_texts_is_attacked():
    texts = ["win cash now", "cash prize", "see you soon", "lunch soon"] * 5
    model = make_pipeline(CountVectorizer(), linear_model.Ridge()).fit(texts, [1, 1, 0, 0] * 5)
    result = feint.evade(model, texts[:2], feint.Threat(budget=9), threshold=0.5)
    assert result.found.all()
    assert (model.predict(result.examples) < 0.5).all()


def is_large(rows):
    return np.asarray(rows)[:, 0] > 3.5


LABELS = {
    "booleans": is_large,
    "integers": lambda rows: is_large(rows) * 1,
    "signs": lambda rows: is_large(rows) * 2 - 1,
    "words": lambda rows: np.where(is_large(rows), "1", "0"),
    "floats": lambda rows: is_large(rows) * 1.0,
    "one-hot": lambda rows: np.eye(2)[is_large(rows) * 1],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_take_no_threshold_or_fpr(kind):
    message, settings = "no scores|look like labels", {"queries": 100, "n_jobs": 1}
    for cut in ({"threshold": 0.15}, {"fpr": 0.4}):
        with pytest.raises(feint.FeintError, match=message):
            feint.audit(LABELS[kind], pd.DataFrame(X), y, THREAT, effort="quick", **cut, **settings)
    with pytest.raises(feint.FeintError, match=message):
        feint.evade(LABELS[kind], X[is_large(X)][:3], THREAT, threshold=0.15, **settings)


def test_labels_in_floats_are_attacked_halfway_between_them():
    result = feint.evade(LABELS["floats"], np.array([[6.0, 0.0]]), THREAT, threshold=0.5, queries=100)
    assert result.table["upper"].tolist() == [3]


def test_true_scores_may_be_0_or_1_on_every_row_or_be_whole_numbers():
    rows = np.repeat([[0.0, 0.0], [7.0, 7.0]], 20, axis=0)
    for scores, threshold in [(lambda X: (X > 3.5).mean(axis=1), 0.3), (lambda X: (X > 3.5).sum(axis=1), 1)]:
        result = feint.evade(scores, rows, THREAT, threshold=threshold, queries=100, n_jobs=1)
        assert result.table["upper"].tolist() == [0] * 20 + [8] * 20
