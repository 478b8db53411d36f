"""Checks the categories that a threat lists against those of the data and the model.

A misspelt one would be attacked as a new category, and the real one left out, which makes a detector look safer.
"""

from collections.abc import Sequence
from typing import Any

from feint.core.errors import ThreatError, listing
from feint.core.limits import Limits
from feint.core.spelling import resembles
from feint.core.table import Table
from feint.models.categories import listed_categories
from feint.models.detector import Detector


def check_listed_values(limits: Limits, detector: Detector, tables: Sequence[Table]) -> list[str]:
    """Returns a note on each column that lists categories which neither the model nor the tables' rows know."""
    columns = [j for j in limits.values if j in limits.table.levels]
    by_model, notes = listed_categories(detector, limits.table) if columns else {}, []
    for j in columns:
        name, feature = limits.table.names[j], limits.features[j]
        known = dict.fromkeys([*by_model.get(j, ()), *(level for table in tables for level in _levels(table, name, j))])
        values = feature.values or ()
        new = [value for value in values if value not in known and value not in (feature.new_values or ())]
        left_out = [category for category in known if category not in values] if new else []
        for value in new:
            if meant := [category for category in left_out if resembles(value, category)]:
                raise ThreatError(
                    f"The threat lists {value!r} for column {name!r}, where the data or the model has {meant[0]!r}. "
                    "Spell it that way or, if it is meant as a new category, name it in the feature's new_values too."
                )
        if new and j in by_model:
            notes.append(
                f"The threat lists values for column {name!r} that neither the model nor the rows know, and they were "
                f"tried as new categories, such as {listing(new)}."
            )
    return notes


def _levels(table: Table, name: Any, position: int) -> tuple[Any, ...]:
    return table.levels.get(table.names.index(name) if name in table.names else position, ())
