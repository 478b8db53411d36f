"""A model as the bytes of a file that its own library loads."""

import io
import math
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import joblib

from feint.core.errors import ModelError, first_line
from feint.models.early_stopping import with_served_trees
from feint.models.recipe import is_module

_PICKLES = (".pkl", ".pickle", ".joblib")


def suffix_for(model: Any, source: str) -> str:
    """The format of the file that it came from or, for a model from code, its library's own."""
    path, library = Path(source), type(model).__module__.partition(".")[0]
    is_booster = type(model).__name__ == "Booster"
    if path.is_file() and not is_booster and library not in ("catboost", "onnx"):
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if is_module(model) and (is_archive or path.suffix.lower() in (".pt", ".pth")):
            return ".pt"
        if is_archive:
            return ".skops"
        return path.suffix.lower() if path.suffix.lower() in _PICKLES else ".joblib"
    # XGBoost's own file does not hold an estimator's `missing`.
    if library == "xgboost" and (is_booster or math.isnan(model.missing)):
        return ".ubj" if path.suffix.lower() == ".ubj" else ".json"
    if is_module(model):
        return ".pt"
    # LightGBM's own file does not hold the names of the classes.
    if library == "lightgbm" and (is_booster or model.classes_.tolist() == list(range(model.n_classes_))):
        return ".txt"
    return {"catboost": ".cbm", "onnx": ".onnx"}.get(library, ".skops")


def as_bytes(model: Any, source: str) -> bytes:
    """In the format that `suffix_for` names."""
    suffix = suffix_for(model, source)
    try:
        return _as_bytes(model, suffix, Path(source).is_file())
    except Exception as error:  # the user's model may hold anything
        raise ModelError(
            f"Cannot save the {type(model).__name__} as {suffix}: {first_line(error)}. Call feint.harden from "
            "Python, and save its .model as you do your own."
        ) from error


def _as_bytes(model: Any, suffix: str, from_file: bool) -> bytes:
    if suffix == ".skops":
        import skops.io

        return skops.io.dumps(model)
    if suffix == ".txt":
        return getattr(model, "booster_", model).model_to_string().encode()
    if suffix == ".onnx":
        return model.SerializeToString()
    if suffix in (".json", ".ubj"):
        model = _only_served_trees(model)
    if suffix in (".json", ".ubj", ".cbm"):
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(str(path := Path(folder, f"model{suffix}")))
            return path.read_bytes()
    file = io.BytesIO()
    if suffix == ".pt":
        torch = sys.modules["torch"]
        save = torch.jit.save if from_file and isinstance(model, torch.jit.ScriptModule) else torch.save
        save(model if from_file else model.state_dict(), file)
    elif suffix == ".joblib":
        joblib.dump(model, file)
    else:
        pickle.dump(model, file)
    return file.getvalue()


def _only_served_trees(model: Any) -> Any:
    """So that the file of an early-stopped XGBoost model decides alike in whichever class loads it."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    served = with_served_trees(booster, "all" if booster is model else "best", "")
    return model if served is booster else served
