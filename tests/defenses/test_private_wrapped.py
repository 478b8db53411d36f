"""Feint's own fits charge no budget and claim no epsilon, however the private learner is wrapped."""

import math
from functools import partial

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import feint
from feint import defenses
from feint.defenses import Exponential, Gaussian, Key, Laplace, PrivacyBudget, PrivateLogisticRegression
from feint.models.recipe import as_rival, refit

y = np.arange(120) % 2
X = np.random.default_rng(0).normal(size=(120, 2)) + y[:, None]
THREAT, KEY = feint.Threat(budget=0.5), Key(bytes(range(32)))


def private():
    budget = PrivacyBudget(1000)
    return PrivateLogisticRegression(5, (-3, 3), [0, 1], budget=budget), budget


WRAPPERS = {
    "bare": lambda model: model,
    "nested": lambda model: make_pipeline(FixedThresholdClassifier(make_pipeline(model))),
    "search": lambda model: GridSearchCV(model, {"regularization": [0.1]}, cv=2),
    "in a grid": lambda model: GridSearchCV(Pipeline([("last", DummyClassifier())]), {"last": [model]}, cv=2),
    "budget in a grid": lambda model: GridSearchCV(model, {"budget": (model.budget,)}, cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "voting": lambda model: VotingClassifier([("plain", LogisticRegression()), ("private", model)], voting="soft"),
    "bagged": lambda model: BaggingClassifier(model, 2),
    "keyed list": lambda model: defenses.KeyedClassifier([model], key=KEY),
    "keyed dict": lambda model: defenses.ModelMatrix({"only": model}, key=KEY, mix="uniform"),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_only_the_users_own_fits_are_charged(wrap):
    learner, budget = private()
    model = wrap(learner).fit(X, y)
    spent = budget.spent
    refit(model, X, y, 0)
    as_rival(model, 0).fit(X, y)
    with pytest.raises(feint.UnsupportedError, match="epsilon in name only"):
        feint.harden(model, X, y, THREAT, fpr=0.1)
    assert budget.spent == spent > 0
    model.fit(X, y)
    assert budget.spent == 2 * spent


def test_a_frozen_private_model_keeps_its_budget_and_gets_no_tuned_threshold():
    learner, budget = private()
    model = CalibratedClassifierCV(FrozenEstimator(learner.fit(X, y))).fit(X, y)
    refit(model, X, y, 0)
    assert learner.budget is budget
    with pytest.raises(feint.UnsupportedError, match="epsilon in name only"):
        feint.harden(model, X, y, THREAT, fpr=0.1)


def trained(model):
    """It holds its budget, though it has not paid."""
    return refit(model, X, y, 0).set_params(estimator=model.estimator)


VERBS = {
    "poison": lambda model: feint.poison(model, X, y, X, y, "random-flips", n_jobs=1),
    "sanitize": lambda model: feint.sanitize(model, X, y, n_jobs=1),
    "play": lambda model: feint.play([model], [feint.games.Causative("random-flips")], X, y, THREAT, n_jobs=1),
    "play_rounds": lambda model: feint.play_rounds(model, X, y, THREAT, evasion=None, rounds=2),
    "extract": lambda model: feint.extract(trained(model), X, queries=50),
    "try_sanitizers": lambda model: feint.try_sanitizers(model, X, y, X, y, "random-flips", n_jobs=1),
    "audit": lambda model: feint.audit(trained(model), X + 1e-3, y, THREAT, train=(X, y), effort="quick", n_jobs=1),
    "size_table": lambda model: defenses.size_table(model, X, y, X, y, key=KEY, sizes=[0.5], repeats=1),
    "model_matrix": lambda model: defenses.model_matrix([model], X, y, X, y, key=KEY, repeats=1),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_a_verb_spends_nothing(verb):
    learner, budget = private()
    verb(FixedThresholdClassifier(learner))
    assert budget.spent == 0


def test_the_models_of_an_experiment_claim_no_epsilon():
    learner, _ = private()
    poisoned = VERBS["poison"](make_pipeline(learner))
    played = feint.play({"clean": feint.games.Sanitized(learner)}, ["linear-exact"], X, y, THREAT, n_jobs=1)
    for model in (poisoned.model[-1], poisoned.clean_model[-1], played.models["clean"]):
        assert model.epsilon == math.inf
        assert model.score(X, y) > 0.6
    assert learner.epsilon == 5
    assert all("epsilon=inf" in " ".join(each.notes) for each in (poisoned, played))


@pytest.mark.parametrize(
    "wrap",
    [
        partial(defenses.PinnedSize, key=KEY, size="auto"),
        lambda model: defenses.ModelMatrix([model, LogisticRegression()], key=KEY, mix="maximin"),
        defenses.PartitionAggregation,
    ],
)
def test_a_wrapper_that_tries_the_learner_out_on_the_rows_is_refused(wrap):
    learner, budget = private()
    with pytest.raises(feint.UnsupportedError, match="epsilon in name only"):
        wrap(learner).fit(X, y)
    assert budget.spent == 0


@pytest.mark.parametrize(
    ("mechanism", "step"), [(Laplace(1, 1), 0.25), (Gaussian(1, 1e-5, 1), 0.5), (Exponential(1, 1), 1)]
)
def test_neighbours_are_measured_in_the_mechanisms_own_norm(mechanism, step):
    assert not feint.audit_epsilon(mechanism, [0] * 4, [step, -step] * 2, runs=200).contradicted
    for subject in (mechanism, partial(mechanism)):
        with pytest.raises(feint.DataError, match=f"in the {mechanism.norm} norm"):
            feint.audit_epsilon(subject, [0] * 4, [1.01 * step] * 4, claimed=1)
    with pytest.raises(feint.DataError, match="one shape"):
        feint.audit_epsilon(mechanism, [0] * 4, [0] * 5)


def test_a_sensitivity_in_an_unknown_norm_convicts_nobody():
    def mechanism(values):
        return Laplace(1, 1)(values)

    mechanism.sensitivity, mechanism.epsilon = np.int64(1), 1
    with pytest.raises(feint.DataError, match="which norm"):
        feint.audit_epsilon(mechanism, [0] * 4, [1] * 4)


def test_a_count_that_a_float_would_round_is_refused():
    assert Laplace(1, 1)([2**60, 1e300])[1] == 1e300
    with pytest.raises(feint.DataError, match="too large for a float"):
        Laplace(1, 1)(2**60 + 129)
