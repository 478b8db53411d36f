"""Attribute inference for each hidden value. Accuracy over all rows hides a rare value that is given away."""

import math
from typing import Any

import numpy as np
import pandas as pd

from feint.core.table import Table
from feint.privacy.reconstruction.evidence import Candidates

_FEWEST = 20  # rows with a value; a rarer one would be the most exposed by luck


def value_names(table: Table, j: int, candidates: Candidates) -> list[Any]:
    """By candidate."""
    keys = candidates.keys
    if candidates.edges is None:
        names = table.values(j, keys[keys > -math.inf]).tolist()
    else:
        names = [f"range {int(key) + 1}" for key in keys[keys > -math.inf]]
    return ["(blank)"] * (len(keys) - len(names)) + names


def by_value(guesses: pd.DataFrame, truth: np.ndarray, names: list[Any]) -> pd.DataFrame:
    """`guesses` has a column for each method. It and `truth` hold positions among the names."""
    lines = []
    for place, name in enumerate(names):
        if not _FEWEST <= (has := truth == place).sum() < len(truth):
            continue
        found, wrongly = ((guesses[rows] == place).mean() for rows in (has, ~has))
        # Naming a value more often finds more of it with no knowledge, so the rows wrongly named are taken off.
        advantage = found - wrongly - (found - wrongly)["baseline"]
        figures = {"value": name, "rows": has.sum(), "found": found, "wrongly_named": wrongly, "advantage": advantage}
        lines += pd.DataFrame(figures).drop(index="majority").reset_index(names="method").to_dict("records")
    columns = ["value", "method", "rows", "found", "wrongly_named", "advantage"]
    return pd.DataFrame(lines, columns=columns)


def most_exposed_value(table: pd.DataFrame) -> str:
    """A sentence, or nothing if no attack beats the baseline on any value. A result prints no value of a row."""
    if not (table["advantage"] > 0).any():
        return ""
    best = table.loc[table["advantage"].idxmax()]
    baseline = table[(table["value"] == best["value"]) & (table["method"] == "baseline")].iloc[0]
    return (
        f" The most exposed value (see by_value) is named by {best['method']} for {best['found']:.1%} of the "
        f"{best['rows']:,} rows that have it and {best['wrongly_named']:.1%} of the others, and by imputation for "
        f"{baseline['found']:.1%} and {baseline['wrongly_named']:.1%}."
    )
