"""What an attacker may do to one column."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from feint.core.errors import ThreatError
from feint.core.validation import known_keys, number, one_of

Move = Literal["any", "up", "down", "fixed"]

NUMERIC_SETTINGS = ("step", "min", "max", "unit", "max_change", "max_ratio")
_RANGES: dict[str, dict[str, Any]] = {
    "step": {"above": 0},
    "min": {},
    "max": {},
    "cost": {"least": 0},
    "unit": {"above": 0},
    "missing_cost": {"least": 0},
    "fill_cost": {"least": 0},
    "max_change": {"least": 0},
    "max_ratio": {"least": 0},
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Feature:
    """The moves open to an attacker on one column, and their price, in the column's own units.

    Attributes:
        move: "any", "up", "down" or "fixed".
        step: A changed value is a multiple of this. Integer and boolean columns default to 1.
        min: The lowest value that a change may give.
        max: The highest value that a change may give.
        cost: The price of moving by one `unit`, or of switching category.
        unit: The size of move that costs `cost`.
        values: The categories to switch between. Any switch costs `cost`.
        new_values: Those of `values` that are meant as written, although they resemble a known category. Any other
            such value is refused as a misspelling.
        missing_cost: The price of erasing the value, which is otherwise not allowed, and of filling in a missing one.
        fill_cost: The price of filling in a missing value, in place of `missing_cost`; `inf` forbids it. With neither,
            a column that may move can be filled: a number costs what the move from 0 would (from the nearest
            bound, if 0 is out of range), and a category costs `cost`.
        max_change: The largest move, in the column's units.
        max_ratio: The largest move, as a share of the row's own value.
    """

    move: Move = "any"
    step: float | None = None
    min: float | None = None
    max: float | None = None
    cost: float = 1
    unit: float = 1
    values: Sequence[Any] | None = None
    new_values: Sequence[Any] | None = None
    missing_cost: float | None = None
    fill_cost: float | None = None
    max_change: float | None = None
    max_ratio: float | None = None

    def __post_init__(self) -> None:
        one_of("move", self.move, get_args(Move))
        for name, allowed in _RANGES.items():
            value = getattr(self, name)
            if (name, value) in (("min", -math.inf), ("max", math.inf)):
                object.__setattr__(self, name, None)
            elif name == "fill_cost" and value in (math.inf, "inf"):  # JSON holds an infinity as text
                object.__setattr__(self, name, math.inf)
            elif value is not None or name in ("cost", "unit"):
                object.__setattr__(self, name, number(name, value, **allowed))
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ThreatError(f"min ({self.min}) is above max ({self.max}). Swap them or drop one.")
        if self.values is not None:
            object.__setattr__(self, "values", _categories(self.values))
            if clashing := [name for name in NUMERIC_SETTINGS if name in self.to_dict()]:
                raise ThreatError(
                    f"values makes the feature a category, so {clashing[0]} has no meaning. Drop one of them."
                )
        if self.new_values is not None:
            object.__setattr__(self, "new_values", _categories(self.new_values))
            if unlisted := [value for value in self.new_values if value not in (self.values or ())]:
                raise ThreatError(f"new_values holds {unlisted[0]!r}, and values does not. List it in both.")

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Self:
        known_keys(settings, [field.name for field in fields(cls)])
        return cls(**settings)

    def to_dict(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        given = {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}

    def __repr__(self) -> str:
        return f"Feature({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


def _categories(values: Any) -> tuple[Any, ...]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ThreatError(f'values must be a list, such as ["tcp", "udp"], not {values!r}.')
    plain = [value.item() if hasattr(value, "item") else value for value in values]
    if not plain:
        raise ThreatError('values is empty. List the categories, or use move="fixed" to allow no change.')
    for value in plain:
        if not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
            raise ThreatError(
                f"values holds {value!r}. List only text and finite numbers; missing_cost allows a blank."
            )
    return tuple(dict.fromkeys(plain))
