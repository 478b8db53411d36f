"""Parquet, whose columns keep their own types."""

from pathlib import Path

import pandas as pd

from feint.core.extras import require
from feint.core.reading.expansion import check_size
from feint.core.reading.layout import Dialect, Sheet, blanked

_REMEDY = "If it is genuine, save it as CSV, or audit a sample of its rows."
_LEAST_BYTES = 2  # of a value and its separator, were it text


def read_parquet(path: Path, label: str, dialect: Dialect) -> Sheet:
    require("pyarrow", "parquet", "Reading Parquet")
    _check_expansion(path)
    table = pd.read_parquet(path)
    table = table.reset_index(drop=not any(table.index.names))
    for name in table if dialect.missing else ():
        table[name] = blanked(table[name], dialect)
    return Sheet(table, has_null=True)


def _check_expansion(path: Path) -> None:
    """A value that repeats is stored once, so the stated sizes alone do not tell."""
    import pyarrow.compute as compute
    import pyarrow.parquet as parquet

    metadata = parquet.read_metadata(path)
    size, texts = 0, []
    for j in range(metadata.num_columns):
        column = metadata.schema.column(j)
        for chunk in (metadata.row_group(i).column(j) for i in range(metadata.num_row_groups)):
            size += max(chunk.total_uncompressed_size, chunk.num_values * max(column.length or 0, _LEAST_BYTES))
        if column.physical_type == "BYTE_ARRAY" and column.path == column.name:
            texts.append(column.name)
    check_size(path, size, _REMEDY)
    for name in texts:
        for chunk in parquet.read_table(path, columns=[name], read_dictionary=[name]).column(0).chunks:
            if hasattr(chunk, "dictionary"):
                size += compute.sum(compute.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
        check_size(path, size, _REMEDY)
