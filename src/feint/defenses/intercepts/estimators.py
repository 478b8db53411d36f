"""The intercepts of scikit-learn's estimators and of the boosting libraries."""

from importlib import import_module
from typing import Any

import numpy as np
from sklearn import ensemble, naive_bayes, svm
from sklearn.linear_model._base import LinearClassifierMixin
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from feint.defenses.intercepts.intercept import Intercept, added_votes, by_sum
from feint.models.recipe import library_of


def intercepts_of(model: Any) -> list[Intercept]:
    if (library := library_of(model)) in ("xgboost", "lightgbm"):
        return [Intercept(import_module(f"feint.defenses.trees.{library}").add_to_margins)]
    if library == "catboost":
        return [Intercept(_catboost)]
    if isinstance(model, DecisionTreeClassifier | ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier):
        return [Intercept(_forest, votes=True)]
    if isinstance(model, svm.SVC | svm.NuSVC) and len(model.classes_) == 2:
        return [Intercept(_support_vectors)]
    kinds = {
        LinearClassifierMixin: _linear,
        MLPClassifier: _perceptron,
        ensemble.GradientBoostingClassifier: _gradient_boosting,
        ensemble.HistGradientBoostingClassifier: _histogram_boosting,
        ensemble.IsolationForest: _isolation_forest,
        naive_bayes.BernoulliNB: _naive_bayes,
        naive_bayes.MultinomialNB: _naive_bayes,
        svm.OneClassSVM: _one_class,
    }
    return [Intercept(add) for kind, add in kinds.items() if isinstance(model, kind)]


def _catboost(model: Any, amounts: np.ndarray) -> None:
    scale, bias = model.get_scale_and_bias()
    model.set_scale_and_bias(scale, (np.atleast_1d(bias) + by_sum(amounts, np.size(bias))).tolist())
    if np.size(bias) == 1 and hasattr(model, "set_probability_threshold"):
        model.set_probability_threshold(0.5)


def _forest(model: Any, amounts: np.ndarray) -> None:
    added, total = added_votes(amounts)
    for member in getattr(model, "estimators_", [model]):
        member.tree_.value[:] = (member.tree_.value + added) / total


def _linear(model: Any, amounts: np.ndarray) -> None:
    sums = len(np.atleast_2d(model.coef_)) if isinstance(model.coef_, np.ndarray) else model.coef_.shape[0]
    model.intercept_ = (model.intercept_ + by_sum(amounts, sums)).astype(model.coef_.dtype)


def _support_vectors(model: Any, amounts: np.ndarray) -> None:
    model.intercept_ = model.intercept_ + by_sum(amounts, 1)
    model._intercept_ = -model.intercept_  # libsvm scores the first class


def _one_class(model: Any, amounts: np.ndarray) -> None:
    model.intercept_ = model.intercept_ + by_sum(amounts, 1)
    model._intercept_, model.offset_ = model.intercept_.copy(), -model.intercept_


def _perceptron(model: Any, amounts: np.ndarray) -> None:
    model.intercepts_[-1] += by_sum(amounts, model.n_outputs_)


def _gradient_boosting(model: Any, amounts: np.ndarray) -> None:
    rate = model.learning_rate * (2 if model.loss == "exponential" else 1)
    for member, amount in zip(model.estimators_[0], by_sum(amounts, model.n_trees_per_iteration_), strict=True):
        member.tree_.value[:] += amount / rate


def _histogram_boosting(model: Any, amounts: np.ndarray) -> None:
    model._baseline_prediction += by_sum(amounts, model.n_trees_per_iteration_)


def _isolation_forest(model: Any, amounts: np.ndarray) -> None:
    model.offset_ -= float(by_sum(amounts, 1)[0])


def _naive_bayes(model: Any, amounts: np.ndarray) -> None:
    model.class_log_prior_ = model.class_log_prior_ + amounts
