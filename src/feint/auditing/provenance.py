"""What a result was made from: hashes of the inputs, and the versions of the libraries."""

import hashlib
import platform
import sys
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.fingerprint import LIBRARIES, model_fingerprint


def versions() -> dict[str, str]:
    used = {name: str(sys.modules[name].__version__) for name in ("feint", *LIBRARIES) if name in sys.modules}
    return {"python": platform.python_version(), **used}


def hashes(model: Any, X: Any, labels: np.ndarray) -> dict[str, str | None]:
    return {"model": model_fingerprint(model).digest, "X": hash_of_rows(X), "y": hash_of_rows(labels.astype(str))}


def hash_of_rows(rows: Any) -> str:
    if hasattr(rows, "tocsr"):
        return hashlib.sha256(b"".join(part.tobytes() for part in (rows.data, rows.indices, rows.indptr))).hexdigest()
    frame = pd.DataFrame(rows)
    by_row = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(repr(frame.columns.tolist()).encode() + by_row.tobytes()).hexdigest()
