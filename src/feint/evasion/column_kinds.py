"""Finds the columns of categories that the attacked rows alone would pass off as numbers."""

from collections.abc import Sequence

from feint.core.feature import NUMERIC_SETTINGS
from feint.core.limits import empty_text_columns
from feint.core.table import Table
from feint.core.threat import Threat
from feint.models.categories import listed_categories
from feint.models.detector import Detector


def with_known_categories(table: Table, threat: Threat, detector: Detector, others: Sequence[Table]) -> Table:
    """Text that is blank in every row must be filled with text, and an encoder's booleans may be erased with None."""
    empty, flags = table.empty_columns, _plain_flags(table, threat)
    if not (empty or flags):
        return table
    listed = listed_categories(detector, table.with_categories([*empty, *flags]))
    by_model = [j for j in listed if j in flags or (j in empty and any(isinstance(value, str) for value in listed[j]))]
    return table.with_categories({*by_model, *empty_text_columns(table, threat, others)})


def _plain_flags(table: Table, threat: Threat) -> list[int]:
    """Booleans that can be None, and whose moves cost the same as categories."""
    flags = [j for j in table.numbers_with_none if table.dtypes[j].kind == "b"]
    features = threat.features_of(table.names) if flags else []
    return [
        j
        for j in flags
        if features[j].move in ("any", "fixed")
        and features[j].missing_cost is not None
        and set(NUMERIC_SETTINGS).isdisjoint(features[j].to_dict())
    ]
