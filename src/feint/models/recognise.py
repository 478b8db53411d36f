"""Finds the reader for a model, without importing a library that the user has not."""

import sys
from importlib import import_module
from typing import Any

from feint.core.containers import plain_container, row_shape
from feint.core.errors import ModelError
from feint.models.detector import Detector
from feint.models.function import as_function
from feint.models.media import refuse_other_media

# The library's module, its classes, and the reader's file and class. A reader calls their subclasses too, and
# `known.py` lists those that it may read.
_READERS = (
    ("xgboost", "XGBClassifier XGBRegressor XGBRanker Booster", "xgboost.XGBoost"),
    ("lightgbm", "LGBMClassifier LGBMRegressor LGBMRanker Booster", "lightgbm.LightGBM"),
    ("catboost", "CatBoost", "catboost.CatBoost"),
    ("onnx", "ModelProto", "onnx.Onnx"),
    ("onnxruntime", "InferenceSession", "onnx.Onnx"),
    ("torch.nn", "Module", "torch.Module"),
    ("feint.models.served", "Endpoint", "served.endpoint.Served"),
    ("feint.defenses.smoothing", "Smoothed", "noise.Votes"),
    ("feint.defenses.keyed.base", "Keyed", "keyed.reader"),
    ("sklearn.frozen", "FrozenEstimator", "wrappers.Holder"),
    ("sklearn.model_selection._search", "BaseSearchCV", "wrappers.Holder"),
    ("sklearn.model_selection", "FixedThresholdClassifier TunedThresholdClassifierCV", "wrappers.Thresholded"),
    ("sklearn.calibration", "CalibratedClassifierCV", "wrappers.Calibrated"),
    ("sklearn.pipeline", "Pipeline", "wrappers.Pipeline"),
    ("sklearn.tree", "DecisionTreeClassifier DecisionTreeRegressor", "sklearn_trees.Forest"),
    ("sklearn.ensemble", "RandomForestRegressor ExtraTreesRegressor", "sklearn_trees.Forest"),
    ("sklearn.ensemble", "RandomForestClassifier ExtraTreesClassifier BaggingClassifier", "sklearn_trees.Forest"),
    ("sklearn.ensemble", "AdaBoostClassifier", "sklearn_trees.AdaBoost"),
    ("sklearn.ensemble", "IsolationForest", "sklearn_trees.IsolationForest"),
    ("sklearn.ensemble", "GradientBoostingClassifier GradientBoostingRegressor", "sklearn_trees.GradientBoosting"),
    ("sklearn.ensemble", "HistGradientBoostingClassifier", "sklearn_trees.HistGradientBoosting"),
    ("sklearn.ensemble", "HistGradientBoostingRegressor", "sklearn_trees.HistGradientBoosting"),
    ("sklearn.linear_model._base", "LinearClassifierMixin LinearModel", "sklearn_linear.Linear"),
    ("sklearn.svm", "SVC NuSVC OneClassSVM", "sklearn_svm.SupportVectors"),
    ("sklearn.neural_network", "MLPClassifier", "sklearn_networks.Perceptron"),
    ("sklearn.naive_bayes", "BernoulliNB MultinomialNB ComplementNB", "sklearn_linear.NaiveBayes"),
    ("sklearn.base", "BaseEstimator", "estimator.Estimator"),
)


def as_detector(model: Any) -> Detector:
    if isinstance(model, Detector):
        return model
    for library, classes, reader in _READERS:
        module = sys.modules.get(library)
        if module and isinstance(model, tuple(getattr(module, name) for name in classes.split())):
            file, name = reader.rsplit(".", 1)
            return getattr(import_module(f"feint.models.{file}"), name)(model)
    if not isinstance(model, type) and (callable(model) or hasattr(model, "predict")):
        if hasattr(model, "classes_") and hasattr(model, "predict"):
            return Detector(model, model.classes_, None, None)
        return as_function(model)
    given = f"the class {model.__name__}" if isinstance(model, type) else f"a {type(model).__name__}"
    raise ModelError(
        f"Feint cannot use {given} as a model. Pass a fitted estimator, Pipeline or Booster, or a function from "
        "rows to scores or decisions."
    )


def meet(model: Any, X: Any) -> tuple[Detector, Any]:
    """The model's detector, and the rows in a container that Feint works with."""
    refuse_other_media(model)
    detector, (source, export) = as_detector(model), plain_container(X)
    detector.export, detector.row_shape = export, row_shape(X)
    detector.positions(source)
    return detector, source
