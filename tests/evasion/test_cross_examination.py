"""Each test makes Feint misread a model, and expects the real model to give the false proof away."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import models

import feint
from feint import Feature, Threat
from feint.evasion import runner
from feint.evasion.job import Job
from feint.evasion.media.text import WordExact
from feint.models.detector import Detector

pytestmark = pytest.mark.withdraws
RANDOM = np.random.default_rng(0)


@pytest.fixture
def loophole(monkeypatch):
    """Makes the model pass some rows that its reading flags, out of sight of the check on the reading."""

    def add(model, lets_through):
        honest = Detector.decisions

        def decisions(detector, X):
            return honest(detector, X) * ~np.asarray(detector.model is model and lets_through(X))

        monkeypatch.setattr(Detector, "decisions", decisions)
        monkeypatch.setattr("feint.evasion.exact.checking.Check.confirm", lambda *_: None)

    return add


def assert_withdrawn(result):
    assert not result.table["lower"].any()
    assert set(result.table["status"]) <= {"bounded", "unknown"}
    assert result.notes[0].startswith("Every proof of this run was withdrawn")
    assert result.found.any()


@pytest.fixture(scope="module")
def claims():
    X = pd.DataFrame({"amount": RANDOM.uniform(0, 10, 300), "age": RANDOM.uniform(0, 10, 300)})
    X["city"] = RANDOM.choice(["Oslo", "Rome", "Lima"], 300)
    encoder = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=10)).fit(X, (X["amount"] > 5) * 1)
    return model, X[(X["amount"] > 8) & (X["city"] != "Lima")].head(20)


@pytest.mark.parametrize(
    ("lets_through", "age"),
    [
        (lambda X: X["age"] == -1, Feature(min=-1, cost=0.01)),
        (lambda X: X["age"] > 1e8, Feature(cost=1e-12)),
        (lambda X: X["age"].isna(), Feature(missing_cost=1)),
        (lambda X: X["city"] == "Lima", Feature()),
    ],
    ids=["sentinel", "extreme", "missing", "category"],
)
def test_a_single_value_that_the_reading_missed_withdraws_every_proof(claims, loophole, lets_through, age):
    model, rows = claims
    threat = Threat(budget=2, features={"age": age})
    assert set(feint.evade(model, rows, threat).table["status"]) == {"impossible"}
    loophole(model, lets_through)
    result = feint.evade(model, rows, threat)
    assert_withdrawn(result)
    assert lets_through(result.examples).all()


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_boundary_a_little_nearer_than_was_read_is_caught_just_inside_the_bound(loophole, norm):
    X = RANDOM.normal(size=(200, 30))
    model = LogisticRegression().fit(X, (X.sum(axis=1) > 0) * 1)
    loophole(model, lambda X: model.decision_function(X) < 0.01)
    assert_withdrawn(feint.evade(model, X[model.decision_function(X) > 1], Threat(norm)))


def test_an_evasion_that_needs_several_moves_is_caught_by_queries(monkeypatch):
    X = RANDOM.uniform(0, 1, (400, 6))
    model = LogisticRegression().fit(X, (X.sum(axis=1) > 3) * 1)
    monkeypatch.setattr("feint.evasion.plan._exact_cascade", lambda job, work: job.prove(job.open_rows, np.inf))
    threat = Threat("linf", budget=0.5, default=Feature(min=0, max=1))
    assert_withdrawn(feint.evade(model, np.full((3, 6), 0.7), threat))


def test_an_attack_that_beats_a_bound_withdraws_the_proofs(monkeypatch):
    X = RANDOM.normal(size=(100, 3))
    model, prove = LogisticRegression().fit(X, X[:, 0] > 0), Job.prove
    monkeypatch.setattr(Job, "prove", lambda job, rows, lower: prove(job, rows, 2 * lower))
    assert_withdrawn(feint.evade(model, X[X[:, 0] > 1], Threat()))


def test_a_withdrawal_reaches_every_part_of_a_sparse_matrix(loophole, monkeypatch):
    X = RANDOM.uniform(0, 1, (200, 4))
    model = LogisticRegression().fit(X, (X[:, 0] > 0.5) * 1)
    monkeypatch.setattr(runner, "_DENSE_VALUES", 8)
    loophole(model, lambda X: (X[:, 1].toarray().ravel() == 0) & (X[:, 2].toarray().ravel() == 0.25))
    rows = sparse.csr_array([[0.9, 0.5, 0.5, 0.5]] * 3 + [[0.9, 0.01, 0.25, 0.5]])
    assert_withdrawn(
        feint.evade(model, rows, Threat(budget=0.1, default=Feature(min=0), features={2: Feature(move="fixed")}))
    )


def test_an_audit_with_a_withdrawn_proof_calls_no_row_safe_and_gives_no_advice(claims, loophole):
    model, rows = claims
    X = pd.concat([rows, rows.assign(amount=1.0)], ignore_index=True)
    y, threat = (X["amount"] > 5) * 1, Threat(budget=2)
    assert feint.audit(model, X, y, threat, ladder=False).summary["evasion"]["at_risk"] == 0
    loophole(model, lambda X: X["city"] == "Lima")
    result = feint.audit(model, X, y, threat, ladder=False, queries=100)
    assert result.summary["evasion"]["at_risk"] == 1
    assert result.record.evasion.advice is None
    assert any("withdrawn" in note for note in result.record.notes)


@pytest.mark.parametrize("norm", ["l0", "l1", "l2", "linf"])
def test_true_proofs_stand(norm):
    X = RANDOM.normal(size=(300, 5)).astype(np.float32)
    model = models.xgboost(trees=20).fit(X, X.sum(axis=1) > 0)
    result = feint.evade(model, X[model.predict(X) == 1][:40], Threat(norm))
    assert set(result.table["status"]) == {"exact"}
    assert result.notes == []


def test_a_false_bound_on_a_text_is_withdrawn(monkeypatch):
    texts = ["win cash now", "win a prize now", "see you at lunch", "lunch at noon"] * 5
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, [1, 1, 0, 0] * 5)
    assert feint.evade(model, texts[:2], Threat()).table["lower"].all()
    monkeypatch.setattr(WordExact, "run", lambda attack, job: [job.prove(row, np.inf) for row in job.open_rows])
    result = feint.evade(model, texts[:2], Threat(), reference=texts[2:4])
    assert result.found.all()
    assert not model.predict(result.examples).any()
    assert not result.table["lower"].any()
    assert result.notes[0].startswith("Every proof of this run was withdrawn")


def test_a_move_that_costs_exactly_the_budget_is_tried(claims, loophole):
    model, rows = claims
    loophole(model, lambda X: X["city"] == "Lima")
    assert_withdrawn(feint.evade(model, rows, Threat(budget=1)))


def test_a_move_that_drags_another_column_along_by_a_rule_is_tried(monkeypatch):
    X = pd.DataFrame({"dots": RANDOM.uniform(0, 30, 300), "length": RANDOM.uniform(60, 200, 300)})
    model = HistGradientBoostingClassifier(max_iter=5).fit(X, (X["dots"] < 20) * 1)
    monkeypatch.setattr("feint.evasion.plan._exact_cascade", lambda job, work: job.prove(job.open_rows, np.inf))
    threat = Threat(budget=210, rules=["10 * dots <= length"])  # the cheapest evasion costs 198
    assert_withdrawn(feint.evade(model, pd.DataFrame({"dots": [2.0], "length": [20.0]}), threat))
