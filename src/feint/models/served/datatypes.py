"""Open Inference's datatypes, and the inputs that a model declares."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import ModelError

DATATYPES = {
    "BOOL": np.dtype(bool),
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}


@dataclass(frozen=True)
class Input:
    datatype: str
    shape: tuple[int, ...]  # with -1 for a size that is left open


def declared_inputs(metadata: Any) -> dict[str, Input]:
    """By name. Servers need not declare any."""
    try:
        return {
            str(each["name"]): Input(str(each["datatype"]), tuple(map(int, each.get("shape", ()))))
            for each in metadata["inputs"]
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        return {}


def as_datatype(values: pd.Series, datatype: str, name: str) -> pd.Series:
    """Floats are rounded as the server would round them. Any other change would send a different row."""
    dtype, numbers = DATATYPES[datatype], values.to_numpy(np.float64, na_value=np.nan)
    with np.errstate(invalid="ignore", over="ignore"):
        cast = (numbers if values.hasnans else np.asarray(values.tolist())).astype(dtype)
    is_changed = np.isinf(cast) != np.isinf(numbers) if dtype.kind == "f" else cast != numbers
    if is_changed.any():
        raise ModelError(
            f"The model takes {name!r} as {datatype}, which cannot hold the value in row "
            f"{values.index[is_changed.argmax()]}. Mend that value."
        )
    return pd.Series(cast, index=values.index)
