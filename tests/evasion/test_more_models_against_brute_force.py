"""Linear models, the other ensembles, several classes, wrappers and rules, against exhaustive search."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn import ensemble, linear_model, naive_bayes, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.preprocessing import StandardScaler
from support import models
from support.properties import check, goals, maybe, noisy_labels, numeric_features, seeds

import feint

fewer = settings(max_examples=max(settings().max_examples // 2, 1))


def catboost(seed, **more):
    return CatBoostClassifier(
        5, depth=3, random_seed=seed, verbose=0, allow_writing_files=False, thread_count=1, **more
    )


LINEAR = {
    "logistic": lambda seed: linear_model.LogisticRegression(),
    "linear svm": lambda seed: svm.LinearSVC(random_state=seed),
    "sgd": lambda seed: linear_model.SGDClassifier(random_state=seed, alpha=0.1),
    "ridge": lambda seed: linear_model.RidgeClassifier(),
    "bernoulli": lambda seed: naive_bayes.BernoulliNB(binarize=1),
    "multinomial": lambda seed: naive_bayes.MultinomialNB(),
}
ENSEMBLES = {
    "adaboost": lambda seed: ensemble.AdaBoostClassifier(models.tree(depth=0), n_estimators=7, random_state=seed),
    "bagging": lambda seed: ensemble.BaggingClassifier(
        n_estimators=5, max_features=3, bootstrap_features=True, max_samples=30, random_state=seed
    ),
    "catboost": catboost,
    "catboost depthwise": lambda seed: catboost(seed, grow_policy="Depthwise"),
}
TREES = {library.__name__: lambda seed, library=library: library(seed=seed) for library in models.LIBRARIES}


def bounded_case(make, seed, data, classes=2, rows=6):
    """Four whole-number columns, each held to -1..4 so that brute force sees every legal row."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(0, 4, size=(120, 4)), columns=list("abcd"))
    model = make(seed).fit(X, noisy_labels(X.to_numpy(), random, classes))
    features = [
        feint.Feature(
            min=data.draw(st.sampled_from([-1, 0])),
            max=data.draw(st.sampled_from([3, 4])),
            cost=data.draw(st.sampled_from([1, 1, 0.37, 2])),
            move=data.draw(st.sampled_from(["any", "any", "any", "up", "down", "fixed"])),
            step=data.draw(st.sampled_from([1, 1, 1, 2])),
            max_change=data.draw(maybe(2)),
        )
        for _ in range(4)
    ]
    return model, X[:rows], [range(-1, 5)] * 4, features


@pytest.mark.parametrize("kind", LINEAR | ENSEMBLES)
@given(seed=seeds, data=st.data())
def test_two_classes(kind, seed, data):
    check(*bounded_case((LINEAR | ENSEMBLES)[kind], seed, data), data)


@pytest.mark.parametrize("kind", LINEAR | ENSEMBLES | TREES)
@fewer
@given(seed=seeds, classes=st.sampled_from([3, 4]), data=st.data())
def test_several_classes(kind, seed, classes, data):
    model, *case = bounded_case((LINEAR | ENSEMBLES | TREES)[kind], seed, data, classes)
    arguments, _ = goal = goals(model, data)
    # A threshold on a softmax is bounded from both sides, but only one of them is pursued to the end.
    direct = kind in ("linear svm", "sgd", "ridge", "bagging") or "tree" in kind or "forest" in kind
    to_the_end = "benign" in arguments and kind not in [*LINEAR, "adaboost"]
    check(model, *case, data, goal=goal, complete=arguments["threshold"] is None or direct or to_the_end)


@pytest.mark.parametrize("kind", ["logistic", "xgboost", "forest"])
@fewer
@given(seed=seeds, data=st.data())
def test_milp_with_several_classes(kind, seed, data):
    model, *case = bounded_case((LINEAR | TREES)[kind], seed, data, classes=3, rows=3)
    check(model, *case, data, "milp", goal=goals(model, data, thresholds=()))


@given(seed=seeds, threshold=maybe(0.02, -0.03), data=st.data())
def test_isolation_forest(seed, threshold, data):
    def make(seed):
        return ensemble.IsolationForest(n_estimators=8, max_features=3, contamination=0.4, random_state=seed)

    model, *case = bounded_case(make, seed, data)

    def passes(rows):
        return model.predict(rows) == 1 if threshold is None else -model.decision_function(rows) < threshold

    check(model, *case, data, goal=({"threshold": threshold}, passes), complete=threshold is not None)


class FrozenThenCalibrated:
    def __init__(self, model, method):
        self.model, self.method = model, method

    def fit(self, X, y):
        return CalibratedClassifierCV(FrozenEstimator(self.model.fit(X, y)), method=self.method).fit(X, y)


WRAPPERS = {
    "search": lambda model: GridSearchCV(model, {"random_state": [0, 1]}, cv=2),
    "fixed threshold": lambda model: FixedThresholdClassifier(model, threshold=0.3),
    "threshold on the first class": lambda model: FixedThresholdClassifier(model, threshold=0.4, pos_label=0),
    "tuned threshold": lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=5),
    "sigmoid": lambda model: FrozenThenCalibrated(model, "sigmoid"),
    "isotonic": lambda model: FrozenThenCalibrated(model, "isotonic"),
    "temperature": lambda model: FrozenThenCalibrated(model, "temperature"),
    "sampler": lambda model: make_sampling_pipeline(StandardScaler(), RandomOverSampler(random_state=0), model),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@fewer
@given(
    kind=st.sampled_from(["xgboost", "lightgbm", "full_forest", "hist_boosting", "logistic"]),
    seed=seeds,
    data=st.data(),
)
def test_wrappers(wrapper, kind, seed, data):
    case = bounded_case(lambda seed: WRAPPERS[wrapper]((LINEAR | TREES)[kind](seed)), seed, data)
    # Isotonic steps sit exactly on scores that rows have, where a linear model's rounding decides.
    check(*case, data, complete=(wrapper, kind) != ("isotonic", "logistic"))


RULES = {
    "a + b <= c + 2": lambda X: X["a"] + X["b"] - X["c"] - 2,
    "d >= 2 * a - 3": lambda X: 2 * X["a"] - 3 - X["d"],
    "b - c <= 0.5": lambda X: X["b"] - X["c"] - 0.5,
}


@pytest.mark.parametrize("kind", ["logistic", "xgboost", "full_forest"])
@given(seed=seeds, rules=st.lists(st.sampled_from(list(RULES)), min_size=1, unique=True), data=st.data())
def test_rules(kind, seed, rules, data):
    model, X, *case = bounded_case((LINEAR | TREES)[kind], seed, data)

    def keeps(rows, row):
        return np.all([RULES[rule](rows) <= max(RULES[rule](X)[row], 0) for rule in rules], axis=0)

    check(model, X, *case, data, rules=rules, keeps=keeps)


@given(seed=seeds, data=st.data())
def test_linear_model_with_every_stepped_constraint(seed, data):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 7, size=(60, 2)) / 2
    model = linear_model.LogisticRegression().fit(X, noisy_labels(X, random))
    features = [
        data.draw(numeric_features(steps=[0.5, 1, 2], max_change=st.sampled_from([1, 2.5, 9]))) for _ in range(2)
    ]
    check(model, X[:6], [(np.arange(-24, 28) / 2).tolist()] * 2, features, data)
