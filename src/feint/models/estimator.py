"""Any model that follows scikit-learn's conventions."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from feint.core.containers import as_given
from feint.core.errors import ModelError
from feint.models.detector import not_a_classifier, unfitted
from feint.models.library import LibraryModel

_OUTLIER = -1


class Estimator(LibraryModel):
    def __init__(self, model: Any) -> None:
        tagged = isinstance(model, BaseEstimator)
        self.finds_outliers = tagged and is_outlier_detector(model)
        is_unlabelled = not hasattr(model, "classes_")
        only_scores = tagged and (is_regressor(model) or (is_unlabelled and get_tags(model).estimator_type is None))
        if self.finds_outliers or is_unlabelled:
            try:
                check_is_fitted(model)
            except NotFittedError:
                raise unfitted(model) from None
        if not hasattr(model, "predict") or (is_unlabelled and not (self.finds_outliers or only_scores)):
            raise ModelError(f"This {type(model).__name__} does not predict classes. Pass the whole detector.")
        classes = [_OUTLIER, 1] if self.finds_outliers else [0, 1] if only_scores else model.classes_
        if np.ndim(classes[0]):
            raise not_a_classifier(model, "has several outputs")
        super().__init__(
            model, classes, getattr(model, "n_features_in_", None), getattr(model, "feature_names_in_", None)
        )
        if only_scores:
            self.take_as_score()

    @property
    def default_positive(self) -> Any:
        return _OUTLIER if self.finds_outliers else super().default_positive

    def _handed(self, inputs: Any) -> Any:
        return as_given(inputs)

    def inputs(self, X: Any) -> Any:
        # scikit-learn warns when one of fitting and predicting has column names and the other has none.
        inputs = super().inputs(X)
        if self.width is None or hasattr(inputs, "tocsr"):
            return inputs
        if self.names is None:
            return inputs.set_axis(range(self.width), axis=1) if isinstance(inputs, pd.DataFrame) else inputs
        return inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(inputs, columns=self.names).infer_objects()
