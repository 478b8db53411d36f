"""Loads a model from a file, from `module:object`, or from a URL."""

import importlib
import re
import sys
from functools import partial, reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from feint.core.errors import FeintError, ModelError, first_line, listing
from feint.core.extras import require
from feint.models.early_stopping import with_served_trees

if TYPE_CHECKING:
    from feint.models.served import Endpoint

MOST_BYTES = 4 * 2**30

# Types of the supported libraries that skops does not trust by itself.
_TRUSTED = {
    "catboost.core.CatBoostClassifier",
    "collections.OrderedDict",
    "feint.defenses.inexact_matching.InexactMatching",
    "feint.defenses.private.budget.PrivacyBudget",
    "feint.defenses.private.objective.PrivateHuberSVM",
    "feint.defenses.private.objective.PrivateLogisticRegression",
    "feint.defenses.private.svm.PrivateSVM",
    "imblearn.pipeline.Pipeline",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "numpy.dtype",
    "sklearn._loss.link.Interval",
    "sklearn._loss.link.LogitLink",
    "sklearn._loss.link.MultinomialLogit",
    "sklearn._loss.loss.HalfBinomialLoss",
    "sklearn._loss.loss.HalfMultinomialLoss",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.tree._tree.Tree",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRFClassifier",
}
# Splitters, scores, samplers and distributions, which searches and selectors keep from their training.
_TRUSTED_KINDS = re.compile(
    r"sklearn\.model_selection\._split\.[A-Z]\w*(Fold|Split|Out)"
    r"|sklearn\.metrics\._(classification|ranking)\.[a-z]\w*_(score|loss)"
    r"|sklearn\.feature_selection\.\w+\.(f_classif|chi2|mutual_info_classif)"
    r"|sklearn\.utils\._metadata_requests\.(Method)?MetadataRequest"
    r"|sklearn\.neighbors\._(kd|ball)_tree\.(KD|Ball)Tree|sklearn\.metrics\._dist_metrics\.\w+Distance64"
    r"|imblearn\.(over|under)_sampling\.[\w.]+\.(\w*SMOTE\w*|ADASYN|Random(Over|Under)Sampler|TomekLinks|NearMiss)"
    r"|scipy\.stats\._distn_infrastructure\.rv_(continuous|discrete)_frozen"
    r"|scipy\.stats\._(continuous|discrete)_distns\.\w+_gen"
)


def is_url(source: str) -> bool:
    return "://" in source


def load_model(source: "str | Endpoint", trust: bool = False, trees: str | None = None) -> Any:
    """The model as it is served. `trees` is "best" or "all", for a Booster that was stopped early."""
    return with_served_trees(load_as_stored(source, trust), trees, source)


def load_as_stored(source: "str | Endpoint", trust: bool = False) -> Any:
    """A file's kind is told from its first bytes. One that could run code is loaded only if trusted."""
    if not isinstance(source, str | PathLike):
        return source
    if is_url(str(source)):
        from feint.models.served import Endpoint

        return Endpoint(source)
    path = Path(source)
    if not path.is_file():
        if re.fullmatch(r"[\w.]+:[\w.]+", source):
            return _import(source)
        raise ModelError(f"There is no model file {source}. Check the path, or name one in code as module:object.")
    if path.stat().st_size > MOST_BYTES:
        raise ModelError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB. Audit a smaller model.")
    try:
        return _load_file(path, trust)
    except FeintError:
        raise
    except (Exception, SystemExit) as error:  # each library has its own errors for a damaged file
        reason = first_line(error)
        raise ModelError(
            f"Cannot load {path}: {reason[:300]}. Check that it is whole, and that its library is installed."
        ) from error


def _load_file(path: Path, trust: bool) -> Any:
    with path.open("rb") as file:
        head = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip(b" \r\n\t")
    if head.startswith((b"tree\n", b"tree\r\n")):
        text = path.read_text(encoding="utf-8-sig")
        # LightGBM aborts the whole process on a tree that is cut short.
        if "\nend of trees" not in text:
            raise ModelError(f"{path} is cut short. Save the model again.")
        text = re.sub(r"\ntree_sizes=.*", "", text, count=1)
        return require("lightgbm", "lightgbm", "This model").Booster(model_str=text.lstrip())
    if head.startswith(b"CBM1") or (head.startswith(b"{") and b'"features_info"' in head):
        model = require("catboost", "catboost", "This model").CatBoostClassifier()
        return model.load_model(str(path), format="cbm" if head.startswith(b"CBM1") else "json")
    if head.startswith(b"{"):
        content = bytearray(path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip(b" \r\n\t"))
        if b"learner" in content:
            return require("xgboost", "xgboost", "This model").Booster(model_file=content)
    elif (head.startswith(b"PK") and b"data.pkl" in head) or path.suffix.lower() in (".pt", ".pth"):
        return _load_torch(path, trust)
    elif head.startswith(b"PK"):
        return _load_skops(path, trust)
    elif path.suffix.lower() == ".onnx":
        return require("onnx", "onnx", "This model").load(path)
    elif head.startswith(b"\x80") or {".pkl", ".pickle", ".joblib", ".sav", ".z", ".gz", ".bz2", ".xz", ".lzma"} & {
        *map(str.lower, path.suffixes)
    }:
        _check_trust(path, trust)
        return _with_local_modules(lambda: importlib.import_module("joblib").load(path))
    raise ModelError(
        f"{path} is no model file that Feint knows. Give XGBoost's JSON or UBJ, LightGBM's text, CatBoost's own "
        "file, ONNX, skops, a PyTorch module, a pickle, or module:object. The model comes before the data."
    )


def _check_trust(path: Path, trust: bool) -> None:
    if not trust:
        raise ModelError(
            f"{path} is a pickle, which can run any code as it loads. If you made it or trust whoever did, "
            "add --trust. Otherwise ask for the library's own model file, or an ONNX or skops file."
        )


def _load_torch(path: Path, trust: bool) -> Any:
    _check_trust(path, trust)
    torch = require("torch", "torch", "This model")
    model = _with_local_modules(lambda: torch.load(path, map_location="cpu", weights_only=False))
    if not isinstance(model, torch.nn.Module):
        raise ModelError(
            f"{path} holds weights without their network. Save the module itself, or load the weights in code and "
            "name the module as module:object."
        )
    return model


def _load_skops(path: Path, trust: bool) -> Any:
    import skops.io

    unknown = skops.io.get_untrusted_types(file=path)
    if not trust and (
        foreign := [name for name in unknown if name not in _TRUSTED and not _TRUSTED_KINDS.fullmatch(name)]
    ):
        raise ModelError(
            f"{path} holds types that could run code as they load: {listing(foreign)}. If you made it or trust "
            "whoever did, add --trust."
        )
    load = partial(skops.io.load, path, trusted=unknown)
    return _with_local_modules(load) if trust else load()


def _import(source: str) -> Any:
    module, _, name = source.partition(":")
    try:
        return reduce(getattr, name.split("."), _with_local_modules(lambda: importlib.import_module(module)))
    except (Exception, SystemExit) as error:  # the user's module may raise anything
        raise ModelError(
            f"Cannot load {source}: {type(error).__name__}: {error}. Run Feint from the folder that holds the module."
        ) from error


def _with_local_modules(load: Any) -> Any:
    """An installed command does not look in the working folder for modules, as `python script.py` would."""
    sys.path.append(str(Path.cwd()))
    try:
        return load()
    finally:
        sys.path.pop()
