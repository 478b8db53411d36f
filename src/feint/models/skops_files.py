"""Loads a skops file: without trust, only if all its types are the supported libraries' own."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import skops.io
from sklearn.utils.validation import check_array

from feint.core.errors import ModelError, listing
from feint.models.integrity.catboost import CBM, check_catboost
from feint.models.integrity.lightgbm import check_lightgbm
from feint.models.integrity.xgboost import check_xgboost
from feint.models.parts import parts_of

# Types of the supported libraries that skops does not trust by itself.
_TRUSTED = {
    "catboost.core.CatBoostClassifier",
    "catboost.core.CatBoostRegressor",
    "collections.OrderedDict",
    "feint.defenses.inexact_matching.InexactMatching",
    "feint.defenses.private.budget.PrivacyBudget",
    "feint.defenses.private.objective.PrivateHuberSVM",
    "feint.defenses.private.objective.PrivateLogisticRegression",
    "feint.defenses.private.svm.PrivateSVM",
    "functools.partial",  # of check_array alone, which is checked once it is loaded
    "imblearn.pipeline.Pipeline",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "numpy.mean",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.impute._iterative.IterativeImputer",
    "sklearn.impute._iterative._ImputerTriplet",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRFClassifier",
    "xgboost.sklearn.XGBRFRegressor",
    "xgboost.sklearn.XGBRegressor",
}
# Splitters, scores, losses, kernels, samplers and the like, which estimators keep from their training.
_TRUSTED_KINDS = re.compile(
    r"sklearn\.model_selection\._split\.[A-Z]\w*(Fold|Split|Out)"
    r"|sklearn\.model_selection\._search_successive_halving\.Halving(Grid|Random)SearchCV"
    r"|sklearn\._loss\.(link|loss)\.[A-Z]\w+|sklearn\.gaussian_process\.kernels\.[A-Z]\w+"
    r"|sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer"
    r"|scipy\._(lib|external)\.array_api_compat\.numpy\._aliases\.asarray"
    r"|sklearn\.metrics\._(classification|ranking)\.[a-z]\w*_(score|loss)"
    r"|sklearn\.feature_selection\.\w+\.(f_classif|chi2|mutual_info_classif)"
    r"|sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest"
    r"|sklearn\.neighbors\._(kd|ball)_tree\.(KD|Ball)Tree|sklearn\.metrics\._dist_metrics\.\w+Distance(32|64)"
    r"|imblearn\.(over|under)_sampling\.[\w.]+\.(\w*SMOTE\w*|ADASYN|Random(Over|Under)Sampler|TomekLinks|NearMiss)"
    r"|scipy\.stats\._distn_infrastructure\.rv_(continuous|discrete)_frozen"
    r"|scipy\.stats\._(continuous|discrete)_distns\.\w+_gen"
)


def load_skops(path: Path, trust: bool) -> Any:
    unknown = skops.io.get_untrusted_types(file=path)
    foreign = [name for name in unknown if name not in _TRUSTED and not _TRUSTED_KINDS.fullmatch(name)]
    if trust or not foreign:
        _check_boosters(path)
        model = skops.io.load(path, trusted=unknown)
        if any(isinstance(part, partial) and part.func is not check_array for part in parts_of(model)):
            foreign.append("functools.partial")
    if foreign and not trust:
        raise ModelError(
            f"{path} holds types that could run code as they load: {listing(foreign)}. If you made it or trust "
            "whoever did, add --trust."
        )
    return model


def _check_boosters(path: Path) -> None:
    """A Booster is stored in its library's own format, and the library reads that as soon as it is loaded."""
    with ZipFile(path) as archive:

        def check(node: dict[str, Any]) -> None:
            kind = node.get("__loader__")
            content = archive.read(node["file"]) if kind in ("BytesNode", "BytearrayNode") else b""
            if content.startswith(CBM):
                check_catboost(content)
            if content.startswith(b"{") and b"learner" in content:
                check_xgboost(content)
            if kind == "JsonNode" and isinstance(text := json.loads(node["content"]), str) and "\nTree=" in text:
                check_lightgbm(text)

        json.loads(archive.read("schema.json"), object_hook=check)
