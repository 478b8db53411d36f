"""A hash of an object, and whether it covers everything that the object does."""

import inspect
import sys
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np
from joblib.hashing import NumpyHasher

from feint.core.containers import as_array

LIBRARIES = {
    "numpy": "numpy",
    "scipy": "scipy",
    "pandas": "pandas",
    "numba": "numba",
    "sklearn": "scikit-learn",
    "imblearn": "imbalanced-learn",
    "xgboost": "xgboost xgboost-cpu",
    "lightgbm": "lightgbm",
    "catboost": "catboost",
    "onnxruntime": "onnxruntime onnxruntime-gpu",
    "torch": "torch",
}
"""By module, the packages that provide it. Their code is taken to be the same while their version is."""

_PLAIN_MODULES = "builtins collections copyreg datetime decimal functools math operator _operator pathlib re types"
_EXTENSIONS = ("_catboost", "_loss")  # of CatBoost and scikit-learn, which name no package
_KNOWN = {"feint", "onnx", "joblib", *_EXTENSIONS, *LIBRARIES, *_PLAIN_MODULES.split()}
_METHODS = ("fit", "transform", "predict", "predict_proba", "decision_function", "score_samples", "forward")


class Fingerprint(NamedTuple):
    digest: str | None  # None if the object cannot be pickled
    is_complete: bool  # False if it holds a URL or the user's code, which may act otherwise and hash the same


def fingerprint(value: Any) -> Fingerprint:
    hasher = _Hasher("sha1")
    try:
        return Fingerprint(hasher.hash(value), hasher.is_complete)
    except Exception:  # an object's own pickling may raise anything
        return Fingerprint(None, False)


def model_fingerprint(model: Any) -> Fingerprint:
    if hasattr(model, "best_estimator_"):  # a search also holds how long it took
        model = (
            type(model),
            {name: held for name, held in vars(model).items() if name not in ("cv_results_", "refit_time_")},
        )
    return fingerprint(model)


class _Hasher(NumpyHasher):  # type: ignore[misc]
    is_complete = True

    def save(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            value = self._function(value)
        elif isinstance(value, type):
            methods = [inspect.getattr_static(value, name, None) for name in _METHODS]
            self._note(value.__module__, *(_module_of(each) for each in methods if isinstance(each, FunctionType)))
        elif inspect.isroutine(value):  # compiled, or bound
            self._note(getattr(value, "__module__", None) or "builtins")
        elif (served := sys.modules.get("feint.models.served.endpoint")) and isinstance(value, served.Endpoint):
            # Not its pace, and not a key in its URL. What answers there cannot be known.
            value, self.is_complete = (value.__name__, value.output, value.tensor, value.datatype), False
        elif (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            value = as_array(value.detach().to_dense())  # its own pickle holds its address
        elif isinstance(value, np.random.BitGenerator):
            value = value.state  # one that is loaded from a skops file also holds a fresh seed, which it never uses
        elif isinstance(value, np.ndarray) and value.dtype.names:
            value = {name: value[name].copy() for name in value.dtype.names}  # the bytes between fields are arbitrary
        else:
            self._note(type(value).__module__)
            if isinstance(value, frozenset):
                value = "frozenset", set(value)
        super().save(value)

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        """A library's is known by its name and what it holds. The user's code only tells some functions apart."""
        name = (module := _module_of(function)), function.__qualname__
        self._note(module)
        if module.partition(".")[0] not in _KNOWN:
            return *name, _instructions(function.__code__)
        if "<" not in function.__qualname__:
            return name
        held = [cell.cell_contents for cell in function.__closure__ or ()]
        return *name, _instructions(function.__code__), held, function.__defaults__

    def _note(self, *modules: str) -> None:
        self.is_complete &= all(module.partition(".")[0] in _KNOWN for module in modules)


def _module_of(function: FunctionType) -> str:
    """Where it was written. A decorator can copy `__module__` from another function."""
    return function.__globals__.get("__name__", "")


def _instructions(code: CodeType) -> tuple[Any, ...]:
    constants = [_instructions(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants
