"""Only a known class with its own methods is read. Anything else is attacked as it answers, and named."""

import functools
import importlib

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedRandomForestClassifier, RUSBoostClassifier
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._base import LinearClassifierMixin
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import feint
from feint.defenses.keyed import KeyedClassifier
from feint.detectors import SpamBayes
from feint.models import known

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 2))
y = (X[:, 0] + RANDOM.normal(0, 0.5, 200) > 0).astype(int)
ROWS = np.array([[2.0, 0.0], [2.5, 1.0]])
SMALL = {"n_estimators": 3, "random_state": 0}


def own(base):
    """Its answers are its base's on every row that could be sampled."""
    return type(f"Own{base.__name__}", (base,), {})


def with_method(model, name, part=lambda model: model):
    original = getattr(part(model), name)
    setattr(part(model), name, lambda *args, **kwargs: original(*args, **kwargs))
    return model


class HomeMade(LinearClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.coef_, self.intercept_, self.classes_ = np.array([[1.0, 0.0]]), np.zeros(1), np.arange(2)
        return self


class FirstColumn(SelectorMixin, BaseEstimator):
    def fit(self, X, y):
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.arange(self.n_features_in_) == 0


class SamplingScaler(StandardScaler):
    def fit_resample(self, X, y):
        return X, y


def fitted(*steps):
    return (make_pipeline(*steps) if len(steps) > 1 else steps[0]).fit(X, y)


def booster():
    return xgboost.train({"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(X, y), 3)


def calibrated():
    return fitted(CalibratedClassifierCV(LinearSVC(), ensemble=False, cv=2))


UNKNOWN = {
    "OwnLogisticRegression": lambda: fitted(own(LogisticRegression)()),
    "OwnStandardScaler": lambda: fitted(own(StandardScaler)(), LogisticRegression()),
    "OwnPipeline": lambda: fitted(own(Pipeline)([("last", LogisticRegression())])),
    "OwnGridSearchCV": lambda: fitted(own(GridSearchCV)(LogisticRegression(), {"C": [1]}, cv=2)),
    "OwnFixedThresholdClassifier": lambda: fitted(own(FixedThresholdClassifier)(LogisticRegression())),
    "OwnFrozenEstimator": lambda: own(FrozenEstimator)(fitted(LogisticRegression())),
    "OwnKeyedClassifier": lambda: fitted(own(KeyedClassifier)(LogisticRegression(), key=feint.defenses.Key.generate())),
    "OwnDecisionTreeClassifier": lambda: fitted(BaggingClassifier(own(DecisionTreeClassifier)(), **SMALL)),
    "OwnDummyClassifier": lambda: fitted(GradientBoostingClassifier(init=own(DummyClassifier)(), **SMALL)),
    "OwnXGBClassifier": lambda: fitted(own(xgboost.XGBClassifier)(n_jobs=1, **SMALL)),
    "OwnBooster": lambda: own(xgboost.Booster)(model_file=booster().save_raw()),
    "OwnLGBMClassifier": lambda: fitted(own(lightgbm.LGBMClassifier)(n_jobs=1, verbose=-1, **SMALL)),
    "OwnCatBoostClassifier": lambda: fitted(own(CatBoostClassifier)(3, verbose=0, allow_writing_files=False)),
    "HomeMade": lambda: fitted(HomeMade()),
    "FirstColumn": lambda: fitted(FirstColumn(), LogisticRegression()),
    "SamplingScaler": lambda: fitted(SamplingScaler(), LogisticRegression()),
    "LogisticRegression: its decision_function": lambda: with_method(fitted(LogisticRegression()), "decision_function"),
    "Booster: its predict": lambda: with_method(booster(), "predict"),
    "Booster: its inplace_predict": lambda: with_method(
        fitted(xgboost.XGBClassifier(n_jobs=1, **SMALL)), "inplace_predict", lambda model: model.get_booster()
    ),
    "DecisionTreeClassifier: its predict": lambda: with_method(
        fitted(AdaBoostClassifier(**SMALL)), "predict", lambda model: model.estimators_[-1]
    ),
    "_SigmoidCalibration: its predict": lambda: with_method(
        calibrated(), "predict", lambda model: model.calibrated_classifiers_[0].calibrators[0]
    ),
    "pred_early_stop": lambda: fitted(lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, pred_early_stop=True, **SMALL)),
}


def assert_attacked_without_proof(model, named):
    result = feint.evade(model, ROWS, feint.Threat(), queries=60, reference=X[y == 0][:20], n_jobs=1)
    assert named in result.notes[0]
    assert not result.table["lower"].any()
    assert (result.table["upper"] > 0).all()
    assert result.found.all()


@pytest.mark.parametrize("named", UNKNOWN)
def test_an_unknown_part_is_named_and_attacked(named):
    assert_attacked_without_proof(UNKNOWN[named](), named)


@pytest.mark.parametrize("owner", [LogisticRegression, LinearClassifierMixin])
def test_a_patched_class_is_not_read_until_the_patch_is_gone(owner):
    model, original = fitted(LogisticRegression()), LogisticRegression.predict
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, "predict", functools.wraps(original)(lambda self, X: original(self, X)))
        assert_attacked_without_proof(model, f"its predict was replaced on the class {owner.__name__}")
    assert (feint.evade(model, ROWS, feint.Threat()).table["status"] == "exact").all()


def test_one_of_a_librarys_methods_in_the_place_of_another_is_noticed(monkeypatch):
    monkeypatch.setattr(LogisticRegression, "predict_proba", LogisticRegression.predict_log_proba)
    assert "its predict_proba was replaced" in known.why_unknown([LogisticRegression()])


@pytest.mark.parametrize("module", known._KNOWN)
def test_every_listed_class_passes_as_it_is_installed(module):
    kinds = [getattr(importlib.import_module(module), name) for name in known._KNOWN[module].split()]
    assert [known._why_unknown_class(kind) for kind in kinds] == [None] * len(kinds)


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBRFClassifier(n_jobs=1, **SMALL),
        BalancedRandomForestClassifier(max_depth=3, **SMALL),
        RUSBoostClassifier(**SMALL),
        make_sampling_pipeline(
            RandomUnderSampler(random_state=0), StandardScaler(), DecisionTreeClassifier(max_depth=2)
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_librarys_subclass_that_predicts_alike_keeps_its_proof(model):
    result = feint.evade(model.fit(X, y), ROWS, feint.Threat(), n_jobs=1)
    assert (result.table["status"] == "exact").all()
    assert not model.predict(result.examples).any()
    assert model.predict(ROWS + 0.999 * (result.examples - ROWS)).all()


class CutOff(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] >= self.cut).astype(int)


class WithoutClasses:
    def __init__(self, model):
        self.predict, self.predict_proba = model.predict, model.predict_proba


@pytest.mark.parametrize("cut", [0.1, 0.9])
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, FrozenEstimator, WithoutClasses])
def test_queries_find_the_models_own_cut_off(cut, wrap):
    model = fitted(CutOff())
    model.cut = cut
    cheapest = (model.decision_function(ROWS) - np.log(cut / (1 - cut))) / model.coef_[0, 0]
    result = feint.evade(wrap(model), ROWS, feint.Threat(access="scores"), queries=300, n_jobs=1)
    np.testing.assert_allclose(result.table["upper"], cheapest, rtol=0.01)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_queries_follow_a_decision_that_ignores_the_probabilities():
    catboost = fitted(CatBoostClassifier(30, learning_rate=0.3, depth=1, verbose=0, allow_writing_files=False))
    catboost.set_probability_threshold(0.9)
    for model in (catboost, fitted(SVC(kernel="linear", probability=True, class_weight={0: 9}, random_state=0))):
        found = feint.evade(model, ROWS, feint.Threat(access="scores"), queries=300, n_jobs=1).examples
        assert not model.predict(found).any()
        assert (model.predict_proba(found)[:, 1] > 0.6).all()


TEXTS, KINDS = ["win cash now", "cash prize", "see you soon", "lunch soon"] * 5, [1, 1, 0, 0] * 5


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (make_pipeline(CountVectorizer(), own(LogisticRegression)()), "OwnLogisticRegression"),
        (make_pipeline(TfidfVectorizer(), own(LogisticRegression)()), "OwnLogisticRegression"),
        (make_pipeline(own(CountVectorizer)(), LogisticRegression()), "OwnCountVectorizer"),
        (own(Pipeline)([("words", CountVectorizer()), ("last", LogisticRegression())]), "OwnPipeline"),
        (make_pipeline(with_method(CountVectorizer(), "build_tokenizer"), LogisticRegression()), "build_tokenizer"),
        (make_pipeline(CountVectorizer(preprocessor=str.lower), LogisticRegression()), "split in the usual way"),
    ],
)
def test_an_unknown_part_of_a_text_filter_is_named_and_attacked(model, named):
    result = feint.evade(model.fit(TEXTS, KINDS), TEXTS[:2], feint.Threat(budget=9))
    assert named in result.notes[0]
    assert (result.table["lower"] <= 1).all()  # any evasion takes one edit
    assert not model.predict(result.examples).any()


def test_a_mail_filter_with_its_own_predict_is_judged_by_that():
    class TrustsLunch(SpamBayes):
        def predict(self, X):
            return super().predict(X) & ["lunch" not in text for text in X]

    result = feint.evade(TrustsLunch().fit(TEXTS, KINDS), ["win cash prize now lunch"], feint.Threat(budget=1))
    assert result.table["status"].tolist() == ["missed"]
