"""A game that is stated in a TOML file."""

import tomllib
from contextlib import chdir, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator

from feint.auditing.files import as_typed
from feint.auditing.fitting import Fitted, column_named, fit_threat, read_for_recipe
from feint.core.errors import DataError, FeintError, ModelError, first_line
from feint.core.key import Key
from feint.core.reading import Dialect, read_labelled
from feint.core.threat import Threat
from feint.core.validation import known_keys
from feint.defenses.keyed import KeyedClassifier
from feint.games.attackers import as_attacker
from feint.games.causative import Causative
from feint.games.defenders import Hardened, Sanitized
from feint.games.exploratory import Exploratory
from feint.games.result import PlayResult
from feint.games.runner import play
from feint.models.loading import load_model
from feint.models.outward import reaches_outside
from feint.models.recipe import stacked

_KINDS: dict[str, Any] = {
    **dict.fromkeys(["data", "test", "label", "threat", "decimal", "encoding", "model", "learner", "function"], str),
    **dict.fromkeys(["defenses", "attacks", "settings"], dict),
    **dict.fromkeys(["ignore", "missing", "targets"], list),
    **dict.fromkeys(["attack", "header", "trees"], str),
    "keyed": bool,
    **dict.fromkeys(["costs", "then"], str | dict),
    **dict.fromkeys(["harden", "sanitize", "replica"], str | bool),
}
_WORDS = {str: "text in quotes", dict: "a table", list: "a list", bool: "true or false"}
_GAME = "data test label positive benign threat budget threshold fpr costs rows repeats seed defenses attacks"
_READING = "ignore missing decimal encoding header"
_LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost")
_QUIET: dict[str, dict[str, Any]] = {"CatBoostClassifier": {"silent": True}, "LGBMClassifier": {"verbose": -1}}


def play_file(path: Path, trust: bool, **running: Any) -> PlayResult:
    """Paths and modules are found from the file's folder."""
    try:
        game = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise DataError(f"Cannot read the game {path}: {error.strerror}. Check the path.") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise DataError(f"The game {path} is not valid TOML in UTF-8: {error}.") from None
    except RecursionError:
        raise DataError(f"The game {path} nests its lists or tables too deeply. Check the file.") from None
    _check(game, f"{_GAME} {_READING}", "The game")
    if absent := [key for key in ("data", "label", "defenses", "attacks") if key not in game]:
        raise DataError(f"The game has no {absent[0]}. It needs data, label, [defenses] and [attacks].")
    folder = path.parent.resolve()
    # Workers import from the working folder, so the game is not played in the file's, and only trust opens it.
    with chdir(folder) if trust else nullcontext():
        defenses = {name: _defense(name, each, folder, trust) for name, each in game["defenses"].items()}
        attacks = {name: _attack(name, name, each, folder, trust) for name, each in game["attacks"].items()}
    return play(defenses, attacks, **_rows_and_rules(game, path.parent), **running)


def _check(table: Any, keys: str, where: str) -> None:
    if not isinstance(table, dict):
        raise DataError(f"{where} must be a table of settings, in braces, not {table!r}.")
    try:
        known_keys(table, keys.split())
    except FeintError as error:
        raise DataError(f"{where}: {error}") from None
    for key, value in table.items():
        if not isinstance(value, kind := _KINDS.get(key, object)):
            wanted = " or ".join(word for each, word in _WORDS.items() if issubclass(each, kind))
            raise DataError(f"{where}: {key} must be {wanted}, not {value!r}.")


def _rows_and_rules(game: dict[str, Any], folder: Path) -> dict[str, Any]:
    missing, ignore = tuple(map(str, game.get("missing", ()))), [str(each) for each in game.get("ignore", ())]
    dialect = Dialect(game.get("encoding", "utf-8-sig"), game.get("decimal"), missing, game.get("header"))
    files = [folder / game[key] for key in ("data", "test") if key in game]
    threat = Threat.from_file(folder / game["threat"]) if "threat" in game else None
    rows = read_for_recipe(files[0], game["label"], dialect, ignore, threat)
    tests = [read_for_recipe(path, game["label"], dialect, ignore, like=rows.X) for path in files[1:]]
    labels, X = set(rows.y.tolist()), rows.X
    rules: dict[str, Any] = {key: game[key] for key in ("threshold", "fpr", "rows", "repeats", "seed") if key in game}
    rules |= {key: as_typed(_typed(game[key]), labels) for key in ("positive", "benign") if key in game}
    for test in tests:
        if isinstance(X, pd.DataFrame):
            test_X = test.X[[column_named(test.X, str(name), "data") for name in X]].set_axis(X.columns, axis=1)
        spelt = {each: as_typed(each, labels) if isinstance(each, str) else each for each in set(test.y.tolist())}
        # Stacking gives the test rows the training rows' categories.
        test_X = stacked(X[:0], test_X) if isinstance(X, pd.DataFrame) else test.X
        rules["test"] = test_X, [spelt[each] for each in test.y.tolist()]
    if isinstance(costs := game.get("costs"), str):
        everything = read_labelled(files[-1], game["label"], dialect).X
        rules["costs"] = everything[column_named(everything, costs, "costs")]
    elif costs is not None:
        rules["costs"] = {as_typed(label, labels): cost for label, cost in costs.items()}
    threat = threat and fit_threat(threat, Fitted(X, rows.y, X, list(getattr(X, "columns", ()))))
    if "budget" in game:
        threat = (threat or Threat.infer(X)).replace(budget=game["budget"])
    return {"X": X, "y": rows.y, "threat": threat, **rules}


def _typed(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _defense(name: str, table: Any, folder: Path, trust: bool) -> Any:
    where = f"[defenses.{name}]"
    _check(table, "model trees learner settings keyed harden sanitize", where)
    if ("model" in table) == ("learner" in table) or ("settings" in table and "model" in table):
        raise DataError(f"{where} needs either a model, or a learner with any settings.")
    if "trees" in table and "learner" in table:
        raise DataError(f"{where} has trees, which is for a model's file. Leave it out.")
    if table.get("harden") and table.get("sanitize"):
        raise DataError(f"{where} has both harden and sanitize. Make them two defenses, or write a function.")
    if "model" in table:
        model = _loaded(table["model"], folder, trust, table.get("trees"))
    else:
        model = _learner(table["learner"], table.get("settings", {}), trust)
    if table.get("keyed"):
        # The game measures the scheme and hands back no model, so its key need be no secret.
        model = KeyedClassifier(model, key=Key.guess(f"the defender in {name}"))
    for key, kind in (("harden", Hardened), ("sanitize", Sanitized)):
        if choice := table.get(key):
            return kind(model, None if choice is True else choice)
    return model


def _learner(name: str, settings: dict[str, Any], trust: bool) -> Any:
    module, _, kind = name.rpartition(".")
    if module.partition(".")[0] not in _LIBRARIES or "._" in name:
        raise ModelError(f"A learner is a classifier of {', '.join(_LIBRARIES)}, not {name!r}. Give others as model.")
    if not trust and (outward := [key for key, value in settings.items() if reaches_outside(key, value)]):
        raise ModelError(f"The setting {outward[0]} reaches other files or machines. If you trust it, add --trust.")
    if settings.keys().isdisjoint({"silent", "verbose", "verbosity", "logging_level"}):
        settings = _QUIET.get(kind, {}) | settings
    if kind == "CatBoostClassifier":  # it would leave its logs in the working folder
        settings = {"allow_writing_files": False} | settings
    try:
        made = getattr(import_module(module), kind)
        if not (isinstance(made, type) and (issubclass(made, BaseEstimator) or kind == "CatBoostClassifier")):
            raise TypeError("it is no estimator")
        return made(**settings)
    except (ImportError, AttributeError, TypeError) as error:
        raise ModelError(f"Cannot make the learner {name!r}: {first_line(error)}.") from None


def _loaded(source: str, folder: Path, trust: bool, trees: str | None = None) -> Any:
    if ":" not in source or (folder / source).is_file():
        return load_model(str(folder / source), trust, trees)
    if not trust:
        raise ModelError(f"The game names {source}, which is code that would be run. If you trust it, add --trust.")
    return load_model(source, trust, trees)


def _attack(name: str, default: str, table: Any, folder: Path, trust: bool) -> Any:
    if isinstance(table, str):
        return table
    where = f"[attacks.{name}]"
    _check(table, "attack function violation targets access queries replica fraction then", where)
    settings = {key: value for key, value in table.items() if key not in ("attack", "function")}
    if "attack" in table and "function" in table:
        raise DataError(f"{where} has both an attack and a function. Keep one.")
    if "function" in table:
        start = (Causative if "fraction" in table else Exploratory)(_loaded(table["function"], folder, trust))
    else:
        start = as_attacker(table.get("attack", default))
    _check(settings, " ".join(vars(start)), where)
    if "then" in table:
        settings["then"] = as_attacker(_attack(f"{name}.then", "exact", table["then"], folder, trust))
    return type(start)(**vars(start) | settings)
