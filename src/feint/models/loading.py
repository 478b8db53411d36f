"""Loads a model from a file, from `module:object`, or from a URL."""

import importlib
import re
import sys
from functools import partial, reduce
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from feint.core.errors import DataError, FeintError, ModelError, first_line
from feint.core.extras import require
from feint.core.reading.expansion import MOST_BYTES, check_archive
from feint.models.early_stopping import with_served_trees
from feint.models.integrity.catboost import CBM, check_catboost
from feint.models.integrity.lightgbm import check_lightgbm
from feint.models.integrity.onnx import check_onnx
from feint.models.integrity.trees import Damaged
from feint.models.integrity.xgboost import check_xgboost
from feint.models.parts import parts_of

if TYPE_CHECKING:
    from feint.models.served import Endpoint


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
    except DataError as error:
        raise ModelError(f"{path}: {error}") from None
    except FeintError:
        raise
    except Damaged as error:
        raise ModelError(f"{path} is damaged: {error}. Save the model again.") from None
    except RecursionError:
        raise ModelError(f"{path} nests too deeply to be a model. Save the model again.") from None
    except (Exception, SystemExit) as error:  # each library has its own errors for a damaged file
        reason = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise ModelError(
            f"Cannot load {path}: {reason[:300]}. Check that it is whole, and that its library is installed."
        ) from error


def _load_file(path: Path, trust: bool) -> Any:
    with path.open("rb") as file:
        head = _stripped(file.read(4096))
    if head.startswith((b"tree\n", b"tree\r\n")):
        # With the sizes, LightGBM aborts the whole process on any fault in a tree.
        check_lightgbm(text := re.sub(r"\ntree_sizes=.*", "", path.read_text(encoding="utf-8-sig")).lstrip())
        return require("lightgbm", "lightgbm", "This model").Booster(model_str=text)
    if head.startswith((CBM, b"{")):
        content = _stripped(path.read_bytes())
        if head.startswith(CBM) or re.search(rb'"features_info"\s*:', content):
            check_catboost(content)
            model = require("catboost", "catboost", "This model").CatBoostClassifier()
            return _checked(model.load_model(str(path), format="cbm" if head.startswith(CBM) else "json"), path, trust)
        if b"learner" in content:
            check_xgboost(content)
            return require("xgboost", "xgboost", "This model").Booster(model_file=bytearray(content))
    elif head.startswith(b"PK"):
        check_archive(path)
        with ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
        if names & {"archive_format", "serialized_exported_program.json"}:
            return _load_exported(path, trust)
        if "data.pkl" in names:
            return _load_torch(path, trust)
        if "schema.json" in names:
            return _load_skops(path, trust)
    elif path.suffix.lower() in (".pt", ".pth"):
        return _load_torch(path, trust)
    elif path.suffix.lower() == ".onnx":
        check_onnx(proto := require("onnx", "onnx", "This model").load(path))
        return proto
    elif head.startswith(b"\x80") or {".pkl", ".pickle", ".joblib", ".sav", ".z", ".gz", ".bz2", ".xz", ".lzma"} & {
        *map(str.lower, path.suffixes)
    }:
        _check_trust(path, trust)
        return _checked(_with_local_modules(lambda: importlib.import_module("joblib").load(path)), path, trust)
    raise ModelError(
        f"{path} is no model file that Feint knows. Give XGBoost's JSON or UBJ, LightGBM's text, CatBoost's own "
        "file, ONNX, skops, a PyTorch module, a pickle, or module:object. The model comes before the data."
    )


def _stripped(content: bytes) -> bytes:
    return content.removeprefix(b"\xef\xbb\xbf").lstrip(b" \r\n\t")


def _check_trust(path: Path, trust: bool, kind: str = "a pickle") -> None:
    if not trust:
        raise ModelError(
            f"{path} is {kind}, so it can run any code as it loads. If you made it or trust whoever did, "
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


def _load_exported(path: Path, trust: bool) -> Any:
    _check_trust(path, trust, "from torch.export, and holds pickles")
    torch = require("torch", "torch", "This model")
    with path.open("rb") as file:  # by its path, it would have to be named .pt2
        program = torch.export.load(file)
    inputs = [node for node in program.graph.nodes if node.name in program.graph_signature.user_inputs]
    if len(inputs) != 1 or isinstance(inputs[0].meta["val"].shape[0], int):
        raise ModelError(
            f"{path} is from torch.export, and must take one tensor with any number of rows. Export it with "
            'dynamic_shapes=({0: torch.export.Dim("rows")},).'
        )
    return program.module()


def _load_skops(path: Path, trust: bool) -> Any:
    from feint.models.skops_files import load_skops

    load = partial(load_skops, path, trust)
    return _checked(_with_local_modules(load) if trust else load(), path, trust)


def _checked(model: Any, path: Path, trust: bool) -> Any:
    """For a model that holds estimators, and so may be trained again."""
    from feint.models.integrity.sklearn import check_sklearn
    from feint.models.outward import confine

    check_sklearn(parts := list(parts_of(model)))
    confine(parts, path, trust)
    return model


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
