"""Recipes that are awkward to train again, and the threshold that a retrained model is served at."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import models

import feint
from feint.defenses import Key, KeyedClassifier
from feint.models.loading import load_model
from feint.models.recipe import as_rival, refit, why_no_recipe
from feint.models.saving import as_bytes, suffix_for

THREAT = feint.Threat("linf", budget=0.2)


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, count)
    return pd.DataFrame({"size": y + random.normal(size=count), "kind": random.choice(["tcp", "udp"], count)}), y


class Drifting(RidgeClassifier):
    """Its scores rise with the number of rows that it learns from."""

    def fit(self, X, y):
        super().fit(X, y)
        self.intercept_ = self.intercept_ + len(y) / 500
        return self


def test_the_threshold_follows_scores_that_move_with_the_rows():
    (X, y), (fresh, labels) = rows(1000), rows(20_000, 1)
    result = feint.harden(Drifting(), X[["size"]], y, THREAT, "regularization", fpr=0.1)
    flagged = result.model.decision_function(fresh[["size"]][labels == 0]) >= result.threshold
    assert flagged.mean() == pytest.approx(0.1, abs=0.03)
    assert repr(result.threshold) in result.verdict


def test_a_model_that_was_trained_otherwise_is_pointed_out():
    X, y = rows(400)
    model = LogisticRegression().fit(X[["size"]], y, sample_weight=1 + 4 * y)
    notes = [
        feint.harden(each, X[["size"]], y, THREAT, "regularization").notes for each in (model, LogisticRegression())
    ]
    assert [any("sample weights" in note for note in each) for each in notes] == [True, False]


def test_a_frozen_model_inside_another_has_no_recipe():
    X, y = rows(100)
    assert "frozen" in why_no_recipe(CalibratedClassifierCV(FrozenEstimator(models.forest().fit(X[["size"]], y))))


def test_a_model_that_cannot_flag_so_few_is_refused():
    X, y = rows(400)
    with pytest.raises(feint.DataError, match="highest possible score"):
        feint.harden(KNeighborsClassifier(1), X[["size"]], y, THREAT, "regularization", fpr=0.01)


def test_a_rare_category_is_never_held_out_whole():
    X, y = rows(300)
    X.loc[7, "kind"] = "icmp"
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"), LogisticRegression()
    )
    assert len(feint.harden(model, X, y, THREAT, "regularization").table) > 1


def test_catboost_with_categories_is_trained_again():
    X, y = rows(100)
    model = CatBoostClassifier(5, cat_features=["kind"], verbose=False, allow_writing_files=False)
    assert refit(model, X, y, 0).get_cat_feature_indices() == [1]


def test_an_attackers_replica_does_not_get_the_key():
    X, y = np.random.default_rng(0).random((60, 20)), np.arange(60) % 2
    model = KeyedClassifier(LogisticRegression(), key=Key.generate(), features=0.5).fit(X, y)
    keys = [as_rival(model, seed).key._read() for seed in (0, 0, 1)]
    assert model.key._read() not in keys
    assert keys[0] == keys[1] != keys[2]


def test_an_early_stopped_model_is_saved_with_only_the_trees_that_it_serves(tmp_path):
    X, y = rows(200)
    X = X[["size"]].to_numpy()
    model = models.xgboost(30, early_stopping_rounds=2).fit(X, y, eval_set=[(X, 1 - y)], verbose=False)
    (tmp_path / "model.json").write_bytes(as_bytes(model, "code:model"))
    assert (load_model(str(tmp_path / "model.json")).inplace_predict(X) == model.predict_proba(X)[:, 1]).all()


def test_a_marker_for_missing_values_is_not_lost_in_saving():
    assert [suffix_for(models.xgboost().set_params(missing=each), "code:model") for each in (np.nan, -999)] == [
        ".json",
        ".skops",
    ]
