"""The threat: what an attacker knows, may change, and pays."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np

from feint.core.cards import Access
from feint.core.containers import plain_container, row_shape
from feint.core.errors import DataError, ThreatError, first_line, suggestion
from feint.core.feature import Feature
from feint.core.inference import infer_features
from feint.core.limits import Limits, empty_text_columns
from feint.core.poisoner import Poisoner
from feint.core.rules import parse_rule
from feint.core.table import Table
from feint.core.validation import known_keys, number, one_of
from feint.core.words import Words

Norm = Literal["l0", "l1", "l2", "linf"]

_PARTS: dict[str, Any] = {"poisoner": Poisoner, "words": Words}


@dataclass(frozen=True)
class Threat:
    """An attacker's access, moves and costs, in the data's own columns and units.

    Attributes:
        norm: How the columns' costs add up: "l1" sums them, "l2" takes the root of the summed squares,
            "linf" the largest, and "l0" sums `cost` over the changed columns.
        budget: The most that the attacker will pay. None asks for the minimum.
        access: What the attacker sees: "model", "scores", "decisions" or "none".
        default: The feature for columns that `features` does not name.
        features: By column name, glob pattern, or position for arrays. They inherit nothing from `default`.
        rules: Linear conditions between columns, such as "a + b <= c".
        valid: Any other condition: takes rows, in the data's container, and returns a boolean for each.
        poisoner: What they may do to the training data, if they can reach it.
        words: What they may do to a text. For a model of texts it stands in for the norm, features and rules.
    """

    norm: Norm = "l1"
    budget: float | None = None
    access: Access = "model"
    default: Feature = field(default_factory=Feature)
    features: Mapping[Any, Feature] = field(default_factory=dict)
    rules: Sequence[str] = ()
    valid: Callable[[Any], Any] | None = None
    poisoner: Poisoner = field(default_factory=Poisoner)
    words: Words = field(default_factory=Words)

    def __post_init__(self) -> None:
        one_of("norm", self.norm, get_args(Norm))
        one_of("access", self.access, get_args(Access))
        if self.budget is not None:
            object.__setattr__(self, "budget", number("budget", self.budget, least=0))
        if not isinstance(self.features, Mapping):
            raise ThreatError('features must map column names to features, as in {"age": Feature(move="up")}.')
        for name, feature in [("default", self.default), *self.features.items()]:
            if not isinstance(feature, Feature):
                raise ThreatError(f"{name!r} must be a feint.Feature, not {feature!r}.")
        if isinstance(self.rules, str) or not isinstance(self.rules, Sequence):
            raise ThreatError(f'rules must be a list, such as ["a + b <= c"], not {self.rules!r}.')
        for rule in self.rules:
            parse_rule(rule)
        if self.valid is not None and not callable(self.valid):
            raise ThreatError("valid must be a function that takes rows and returns a boolean for each.")
        for name, kind in _PARTS.items():
            if not isinstance(getattr(self, name), kind):
                raise ThreatError(f"{name} must be a feint.{kind.__name__}, not {getattr(self, name)!r}.")
        object.__setattr__(self, "features", dict(self.features))
        object.__setattr__(self, "rules", tuple(self.rules))

    @classmethod
    def from_file(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file with the same keys as the constructor."""
        try:
            return cls.from_dict(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise ThreatError(f"Cannot read the threat file {path}: {error.strerror}. Check the path.") from None
        except UnicodeError:
            raise ThreatError(f"The threat file {path} is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise ThreatError(
                f"The threat file {path} is not valid TOML: {error}. `feint init` prints one to start from."
            ) from None
        except RecursionError:
            raise ThreatError(f"The threat file {path} nests its lists or tables too deeply. Check the file.") from None
        except ThreatError as error:
            raise ThreatError(f"{path}: {error}") from None

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        known_keys(settings, ["norm", "budget", "access", "default", "features", "rules", *_PARTS])
        features = settings.get("features", {})
        if not isinstance(features, Mapping):
            raise ThreatError("features must be a table: write [features], then one line for each column.")
        parsed: dict[str, Any] = {
            "default": _read_feature("[default]", settings.get("default", {})),
            "features": {name: _read_feature(f"feature {name!r}", given) for name, given in features.items()},
            **{name: kind.from_dict(settings.get(name, {})) for name, kind in _PARTS.items()},
        }
        return cls(**{**settings, **parsed})

    def to_dict(self) -> dict[str, Any]:
        """The settings as plain data. `valid` is code, and is left out."""
        return {
            "norm": self.norm,
            "budget": self.budget,
            "access": self.access,
            "default": self.default.to_dict(),
            "features": {str(name): feature.to_dict() for name, feature in self.features.items()},
            "rules": list(self.rules),
        } | {name: given for name in _PARTS if (given := getattr(self, name).to_dict())}

    @classmethod
    def infer(cls, X: Any, norm: Norm = "l1", ranges: bool = False, *, budget: float | None = None) -> Self:
        """A threat in which every column moves, and crossing its observed range costs 1.

        Whole numbers keep to whole numbers, non-negative columns stay non-negative, and 0/1 columns stay
        0/1. Only `ranges=True` holds the attacker to the observed minimum, maximum and categories. All the entries
        of an image are taken for one column.
        """
        if row_shape(X):
            entries = plain_container(X)[0].reshape(-1, 1)
            return cls(norm=norm, budget=budget, default=infer_features(entries, ranges)[0])
        return cls(norm=norm, budget=budget, features=infer_features(plain_container(X)[0], ranges))

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed, as in `threat.replace(budget=0.1)`."""
        return replace(self, **changes)

    def features_of(self, columns: Sequence[Any]) -> list[Feature]:
        """The feature that governs each column."""
        names = {str(column): column for column in columns}
        keys = {str(key): feature for key, feature in self.features.items()}
        chosen = {key: key for key in keys if key in names}
        exact = set(chosen)
        for pattern in (key for key in keys if key not in exact):
            matches = [name for name in names if fnmatchcase(name, pattern)]
            if not matches:
                raise ThreatError(f"The threat's feature {pattern!r} matches no column. {suggestion(pattern, columns)}")
            for name in matches:
                if name not in exact and chosen.setdefault(name, pattern) != pattern:
                    raise ThreatError(
                        f"The patterns {chosen[name]!r} and {pattern!r} both match column {name!r}. "
                        "Narrow one, or name the column itself."
                    )
        return [keys[chosen[str(column)]] if str(column) in chosen else self.default for column in columns]

    def cost(self, X: Any, X2: Any) -> np.ndarray:
        """The price of turning each row of X into the same row of X2, legal or not."""
        limits, after = self._compare(X, X2)
        return limits.cost(limits.table.numbers, after)

    def allows(self, X: Any, X2: Any) -> np.ndarray:
        """Whether the attacker may turn each row of X into the same row of X2, within the budget."""
        limits, after = self._compare(X, X2)
        return limits.allows(limits.table.numbers, after) & self.is_valid(X2)

    def is_valid(self, X: Any) -> np.ndarray:
        """What `valid` says of each row."""
        rows = len(X) if isinstance(X, list) else np.shape(X)[0]
        if self.valid is None or rows == 0:
            return np.ones(rows, dtype=bool)
        try:
            verdicts = np.asarray(self.valid(X))
        except Exception as error:  # the user's function may raise anything
            raise ThreatError(f"The threat's valid raised {type(error).__name__}: {first_line(error)}.") from error
        if verdicts.shape != (rows,) or verdicts.dtype != bool:
            raise ThreatError(
                f"valid must return one boolean per row, but for {rows} rows it returned "
                f"{verdicts.dtype} of shape {verdicts.shape}."
            )
        return verdicts

    def _compare(self, X: Any, X2: Any) -> tuple[Limits, np.ndarray]:
        before, changed = Table.of(X), Table.of(X2)
        before, after = before.with_categories(empty_text_columns(before, self, [changed])).align(changed)
        if len(before) != len(after):
            raise DataError(
                f"X has {len(before)} rows and X2 has {len(after)}. Give one changed row for each row, "
                "as in threat.cost(X[result.found], result.examples)."
            )
        return Limits.of(self, before), after


def checked_threat(threat: Any) -> Threat:
    if not isinstance(threat, Threat):
        raise ThreatError(
            f"threat must be a feint.Threat, not {type(threat).__name__}. Try feint.Threat.infer(X), or "
            "feint.Threat.from_file(path)."
        )
    return threat


def _read_feature(place: str, settings: Any) -> Feature:
    try:
        return Feature.from_dict(settings)
    except ThreatError as error:
        raise ThreatError(f"In {place}: {error}") from None
