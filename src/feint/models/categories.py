"""Which of a model's columns go to an encoder, and the categories that it knows for each."""

import sys
from collections import defaultdict
from numbers import Real
from typing import Any

import pandas as pd

from feint.core.table import Table
from feint.models.detector import Detector
from feint.models.parts import parts_of


def listed_categories(detector: Detector, table: Table) -> dict[int, list[Any]]:
    """By column of the table: the values that any encoder in the model lists. They are worth trying, and no more."""
    positions, listed = detector.positions(table.source), defaultdict[int, list[Any]](list)
    for j, known in detector.known_categories().items():
        listed[positions[j]] += known
    by_name = {str(name): j for j, name in enumerate(table.names)}
    for member in _estimators_in(detector.model):
        names = getattr(member, "feature_names_in_", None)
        if names is None and getattr(member, "n_features_in_", None) != len(positions):
            continue
        for j, known in encoded_categories([member]).items():
            # A ColumnTransformer puts its members' names before those of its columns.
            column = positions[j] if names is None else by_name.get(names[j], by_name.get(names[j].split("__")[-1]))
            if column is not None:
                listed[column] += known
    fitting = {j: [value for value in dict.fromkeys(known) if _fits(table, j, value)] for j, known in listed.items()}
    return {j: known for j, known in fitting.items() if known}


def encoded_categories(steps: list[Any]) -> dict[int, list[Any]]:
    """By position among the first step's inputs."""
    # scikit-learn is slow to import, and other libraries' models do not come here.
    from sklearn.compose import ColumnTransformer
    from sklearn.frozen import FrozenEstimator
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import FeatureUnion, Pipeline

    from feint.models.recipe import applies

    for step in filter(applies, steps):
        if isinstance(step, FrozenEstimator):
            return encoded_categories([step.estimator])
        if isinstance(step, Pipeline):
            return encoded_categories([member for _, member in step.steps])
        if isinstance(step, FeatureUnion):
            return {j: known for _, each in step.transformer_list for j, known in encoded_categories([each]).items()}
        if isinstance(step, ColumnTransformer):
            return {
                step._transformer_to_input_indices[name][j]: known
                for name, member, _ in step.transformers_
                for j, known in encoded_categories([member]).items()
            }
        if hasattr(step, "categories_"):
            return {j: known.tolist() for j, known in enumerate(step.categories_)}
        if not isinstance(step, SimpleImputer):
            break
        if step.add_indicator:  # the indicators are further outputs, which come from no input of their own
            later = encoded_categories(steps[steps.index(step) + 1 :])
            return {j: known for j, known in later.items() if j < step.n_features_in_}
    return {}


def _estimators_in(model: Any) -> list[Any]:
    """At any depth: in a vote, a stack, a search or the user's own class."""
    base = sys.modules.get("sklearn.base")
    return [part for part in parts_of(model) if isinstance(part, base.BaseEstimator)] if base else []


def _fits(table: Table, column: int, value: Any) -> bool:
    if pd.isna(value):
        return False
    if column not in table.levels:
        return isinstance(value, Real) and abs(float(value)) < float("inf")
    return not table.levels[column] or isinstance(value, str) in {
        isinstance(each, str) for each in table.levels[column]
    }
