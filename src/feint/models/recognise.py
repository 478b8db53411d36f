"""Finds the reader for a model, without importing a library that the user has not."""

import sys
from importlib import import_module
from typing import Any

from feint.core.errors import UnsupportedError
from feint.models.detector import Detector

# The library's module, its classes, and the reader's file and class.
_READERS = (
    ("sklearn.tree", ("DecisionTreeClassifier",), "scikit_learn.Forest"),
    ("sklearn.ensemble", ("RandomForestClassifier", "ExtraTreesClassifier"), "scikit_learn.Forest"),
    ("sklearn.ensemble", ("GradientBoostingClassifier",), "scikit_learn.GradientBoosting"),
    ("sklearn.ensemble", ("HistGradientBoostingClassifier",), "scikit_learn.HistGradientBoosting"),
    ("xgboost", ("XGBClassifier", "Booster"), "xgboost.XGBoost"),
    ("lightgbm", ("LGBMClassifier", "Booster"), "lightgbm.LightGBM"),
)


def as_detector(model: Any) -> Detector:
    if isinstance(model, Detector):
        return model
    for library, classes, reader in _READERS:
        module = sys.modules.get(library)
        if module and isinstance(model, tuple(getattr(module, name) for name in classes)):
            file, name = reader.split(".")
            return getattr(import_module(f"feint.models.{file}"), name)(model)
    given = f"the class {model.__name__}" if isinstance(model, type) else f"a {type(model).__name__}"
    raise UnsupportedError(
        f"Feint cannot read {given}. Pass a fitted two-class DecisionTree, RandomForest, ExtraTrees, "
        "GradientBoosting or HistGradientBoosting classifier from scikit-learn, or an XGBoost or LightGBM "
        "classifier or Booster."
    )
