import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import models
from xgboost import XGBClassifier

import feint
from feint.defenses import CentredCuts, RobustSplits
from feint.defenses.catalog import METHODS
from feint.defenses.method import Candidate
from feint.models.recipe import refit

THREAT = feint.Threat("linf", budget=0.1)
ONE = RobustSplits(attacked=[1], paces=["slow"])


def rows(count, seed, noise=0.01):
    """The first column is perfect and brittle. The second is sturdy, and misses a share of the malicious rows."""
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, count)
    sturdy = y * (random.random(count) > noise) + random.random(count) / 5
    return np.column_stack([0.05 * y + 0.01 * random.random(count), sturdy]), y


def harden(model, X, y, method=None, threat=THREAT, **more):
    return feint.harden(model, X, y, threat, method, n_jobs=1, **more)


def test_the_default_run_hardens_and_its_figures_hold_on_fresh_rows():
    (X, y), (fresh, labels) = rows(400, 0), rows(2000, 1)
    model = models.xgboost().fit(X, y)
    stored, result = pickle.dumps(model), harden(model, X, y, fpr=0.05)
    chosen = result.table[result.table["chosen"]].squeeze()
    assert pickle.dumps(model) == stored
    assert type(result.model) is XGBClassifier
    assert result.table["proved"][0] < 0.5
    status = feint.evade(result.model, fresh[labels == 1], THREAT, threshold=result.threshold).table["status"]
    assert (status == "impossible").mean() == pytest.approx(chosen["proved"], abs=0.03)
    assert chosen["proved"] > 0.95
    assert (result.table["false_positive_rate"] <= 0.05).all()
    assert (result.model.predict_proba(fresh[labels == 0])[:, 1] >= result.threshold).mean() < 0.1
    assert {*result.table["method"], *result.not_run} == {"original", *METHODS}
    assert 'move="up"' in result.not_run["monotone"]
    assert "provably detected" in repr(result)
    assert "<table" in result._repr_html_()
    assert result.plot(Figure().subplots()).get_ylabel() == "Provably detected"


def test_a_gain_that_costs_too_much_is_named_and_not_taken(monkeypatch):
    monkeypatch.setattr("feint.defenses.catalog.METHODS", {"robust-splits": lambda: ONE})
    X, y = rows(800, 0, noise=0.2)
    model = models.xgboost().fit(X, y)
    result = harden(model, X, y)
    assert (result.model, result.method, result.threshold) == (model, None, None)
    assert "without losing over 3 points" in result.verdict
    assert "robust-splits" in result.notes[0]
    assert harden(model, X, y, max_loss=0.3).method == harden(model, X, y, ONE).method == "robust-splits"
    assert harden(model, X, y, ONE, max_loss=0.1).method is None


def test_if_nothing_helps_the_original_comes_back():
    X, y = rows(200, 0)
    model = models.tree().fit(X[:, :1], y)
    result = harden(model, X[:, :1], y, ["centred-cuts", "binning", ONE], threshold=0.7)
    assert (result.method, type(result.model)) == (None, type(model))
    assert (result.model.predict(X[:, :1]) == (model.predict_proba(X[:, :1])[:, 1] >= 0.7)).all()
    assert harden(model, X[:, :1], y, "centred-cuts").model is model
    assert result.verdict.startswith("Nothing helps")


@dataclass(frozen=True)
class Spy:
    seen: list
    card = replace(CentredCuts.card, name="spy")

    def obstacle(self, task):
        return None

    def candidates(self, task):
        self.seen.append({tuple(row) for row in task.X})
        yield Candidate("", refit(KNeighborsClassifier(1), task.X, task.y, 0))


def test_candidates_are_judged_on_rows_that_they_have_not_seen_even_as_copies():
    random = np.random.default_rng(0)
    X, y = np.tile(random.random((200, 2)), (3, 1)), np.tile(random.integers(0, 2, 200), 3)
    result = harden(models.xgboost(), X, y, spy := Spy([]), feint.Threat(budget=1e-9), fpr=0.7, rows=8, queries=5)
    assert [len(seen) for seen in spy.seen[:4]] == [150] * 4
    assert set.intersection(*spy.seen[:4]) == set()
    assert result.table["detected"][1] < 0.7  # a model that recalled them would catch all


def test_an_unfitted_pipeline_with_categories_and_words_for_labels():
    X, y = rows(300, 0)
    frame = pd.DataFrame({"brittle": X[:, 0], "sturdy": X[:, 1], "kind": np.where(np.arange(300) % 2, "a", "b")})
    front = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["kind"]), remainder=StandardScaler())
    model, labels = make_pipeline(front, models.xgboost()), np.where(y, "attack", "normal")
    methods = [ONE, "binning", "adversarial-boosting"]
    result, again = (harden(model, frame, labels, methods, positive="attack") for _ in range(2))
    assert type(result.model) is Pipeline
    assert not hasattr(front, "transformers_")
    assert result.table["proved"].max() > 0.9
    pd.testing.assert_frame_equal(result.table, again.table)
    assert (result.model.predict_proba(frame) == again.model.predict_proba(frame)).all()


def test_sparse_rows_and_several_classes():
    X, y = rows(300, 0)
    result = harden(models.forest(), sparse.csr_matrix(X), y * (1 + np.arange(300) % 2), "binning", benign=0)
    assert result.model.classes_.tolist() == [0, 1, 2]
    assert result.table["proved"].max() > 0.9


@pytest.mark.parametrize("loaded", [False, True])
def test_a_model_without_its_recipe_gets_only_what_needs_none(loaded, tmp_path):
    X, y = np.repeat([[0.0, 0], [1, 0]], 50, axis=0) + np.arange(100)[:, None] * [0, 1], np.repeat([0, 1], 50)
    X[:, 1] = np.random.default_rng(0).random(100)
    model = models.xgboost().fit(X, y).get_booster()
    if loaded:
        model.save_model(tmp_path / "model.json")
        (model := XGBClassifier()).load_model(tmp_path / "model.json")
    result = harden(model, X, y)
    assert (result.method, type(result.model)) == ("centred-cuts", type(model))
    assert result.table["proved"].tolist() == [0, 1]
    assert "module:object" in result.not_run["binning"]
    with pytest.raises(feint.UnsupportedError, match="module:object"):
        harden(model, X, y, "robust-splits")


def test_an_early_stop_becomes_the_number_of_trees():
    X, y = rows(300, 0)
    model = models.xgboost(50, early_stopping_rounds=2).fit(
        X, y, eval_set=[(X[:50], np.roll(y[:50], 1))], verbose=False
    )
    assert harden(model, X, y, ONE).model.get_booster().num_boosted_rounds() == model.best_iteration + 1


def test_without_proofs_it_says_so():
    X, y = rows(100, 0)
    result = harden(lambda rows: (rows[:, 0] > 0.03).astype(int), X, y, rows=8, queries=50)
    assert result.verdict.startswith("No method applies")
    assert result.table["proved"].isna().all()
    assert any("no proofs" in note for note in result.notes)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threat": feint.Threat()}, "needs a budget"),
        ({"threat": "linf"}, "must be a feint.Threat"),
        ({"method": "bining"}, "Did you mean 'binning'"),
        ({"method": RobustSplits}, "instance"),
        ({"method": "monotone"}, "one way"),
        ({"fpr": 5}, "write 0.05"),
        ({"max_loss": 3}, "write 0.03"),
        ({"fpr": 0.1, "threshold": 0.5}, "Give one"),
        ({"y": np.arange(100) < 3}, "at least 8 distinct malicious"),
    ],
)
def test_bad_requests_are_refused(settings, message):
    X, y = rows(100, 0)
    with pytest.raises(feint.FeintError, match=message):
        harden(models.tree().fit(X, y), X, **{"y": y} | settings)


def test_a_private_model_is_refused():
    X, y = np.linspace(0, 1, 40)[:, None], np.arange(40) % 2
    with pytest.raises(feint.UnsupportedError, match="epsilon in name only"):
        feint.harden(feint.defenses.PrivateSVM(1, (0, 1), [0, 1]), X, y, budget=0.1)


def test_an_audit_says_that_its_refits_of_a_hardened_model_are_plain():
    X, y = np.r_[np.linspace(0, 0.1, 40), np.linspace(0.9, 1, 40)][:, None], np.arange(80) // 40
    hardened = feint.harden(XGBClassifier(n_estimators=2), X, y, budget=0.1, method="centred-cuts").model
    result = feint.audit(hardened, X, y, train=(X, y), only=["evasion"], effort="quick")
    assert "hardened by centred-cuts" in " ".join(result.record.notes)
