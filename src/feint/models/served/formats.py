"""The requests and replies of MLflow's scoring server and of the Open Inference Protocol."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import ModelError, listing
from feint.models.served.address import Address
from feint.models.served.datatypes import DATATYPES, Input, as_datatype
from feint.models.served.faults import Fault
from feint.models.served.values import plain

_INFERRED = {"boolean": "bool", "integer": "int64", "floating": "float64", "mixed-integer-float": "float64"}
_PREFIXES = {"i": "INT", "u": "UINT", "f": "FP"}


@dataclass(frozen=True)
class Mlflow:
    tensor: str | None
    output: str | None
    expected = 'MLflow\'s "predictions"'

    def metadata_url(self, address: Address) -> None:
        """MLflow's server casts the values to the model's signature by itself."""

    def request(self, rows: Any, declared: dict[str, Input]) -> dict[str, Any]:
        if self.tensor or not isinstance(rows, pd.DataFrame):
            rows = np.asarray(rows)
            return {"inputs": {self.tensor: plain(rows)} if self.tensor else plain(rows)}
        by_row = list(zip(*(plain(column) for _, column in rows.items()), strict=True))
        return {"dataframe_split": {"columns": rows.columns.tolist(), "data": by_row}}

    def answers(self, reply: Any) -> Any:
        values = reply["predictions"]
        if isinstance(values, list) and values and isinstance(values[0], dict):  # a DataFrame, row by row
            values = {name: [row[name] for row in values] for name in values[0]}
        if isinstance(values, dict):
            return _chosen(values, self.output)
        if self.output:
            raise Fault("does not name its outputs", "Leave out output= (--model-output).")
        return values


@dataclass(frozen=True)
class OpenInference:
    """The protocol knows only tensors. KServe and MLServer make a DataFrame of them if `content_type` is "pd"."""

    tensor: str | None
    output: str | None
    datatype: str | None
    expected = 'Open Inference\'s "outputs"'

    def metadata_url(self, address: Address) -> str:
        return address.parts._replace(path=re.sub(r"/infer/?$", "", address.parts.path or "")).url

    def request(self, rows: Any, declared: dict[str, Input]) -> dict[str, Any]:
        wanted = {"outputs": [{"name": self.output}]} if self.output else {}
        name = self.tensor or _only_tensor(rows, declared)
        if isinstance(rows, pd.DataFrame) and not name:
            columns = [self._input(str(each), column, (len(rows), 1), declared) for each, column in rows.items()]
            return {"parameters": {"content_type": "pd"}, "inputs": columns, **wanted}
        index = rows.index if isinstance(rows, pd.DataFrame) else pd.RangeIndex(len(rows))
        values = pd.Series(np.asarray(rows).ravel(), index.repeat(math.prod(rows.shape[1:])))
        return {"inputs": [self._input(name or "input-0", values, rows.shape, declared)], **wanted}

    def _input(self, name: str, values: pd.Series, shape: tuple[int, ...], declared: dict[str, Input]) -> Any:
        own = declared.get(name, Input("", ()))
        if own.shape and all(size > 0 for size in own.shape[1:]) and math.prod(own.shape[1:]) == math.prod(shape[1:]):
            shape = (shape[0], *own.shape[1:])
        return _tensor(name, values, shape, self.datatype or own.datatype)

    def answers(self, reply: Any) -> Any:
        output = _chosen({each["name"]: each for each in reply["outputs"]}, self.output)
        # The data may be flat or nested, and some servers write the score 1.0 as 1.
        dtype = np.float64 if output["datatype"].startswith("FP") else object
        return np.array(output["data"], dtype=dtype).reshape(output["shape"]).tolist()


def format_of(address: Address, tensor: str | None, output: str | None, datatype: str | None) -> Mlflow | OpenInference:
    path = address.parts.path or ""
    if re.search(r"/v2/models/[^/]+(/versions/[^/]+)?/infer/?$", path):
        return OpenInference(tensor, output, datatype)
    if re.search(r"/invocations/?$", path):
        if datatype:
            raise ModelError("datatype (--datatype) is for Open Inference. MLflow goes by the model's signature.")
        return Mlflow(tensor, output)
    raise ModelError(
        "The URL's path must end in /invocations (MLflow) or /v2/models/NAME/infer (Open Inference). For any other "
        "format, pass a function that calls the endpoint."
    )


def _chosen(outputs: dict[str, Any], name: str | None) -> Any:
    """Several outputs are never joined: a label beside its score would pass for the scores of two classes."""
    if name is None and len(outputs) == 1:
        return next(iter(outputs.values()))
    if name is None or name not in outputs:
        raise Fault(
            "has these outputs", "Choose one of them with output= (--model-output).", listing(outputs) or "none"
        )
    return outputs[name]


def _only_tensor(rows: Any, declared: dict[str, Input]) -> str | None:
    """The name of the model's one input, if that takes whole rows and is no column of theirs."""
    if len(declared) != 1:
        return None
    ((name, only),) = declared.items()
    if not isinstance(rows, pd.DataFrame):
        return name
    fits = math.prod(only.shape[1:]) in (rows.shape[1], -1)
    return name if fits and name not in map(str, rows.columns) else None


def _tensor(name: str, values: pd.Series, shape: tuple[int, ...], datatype: str) -> dict[str, Any]:
    dtype = values.cat.categories.dtype if isinstance(values.dtype, pd.CategoricalDtype) else values.dtype
    if dtype.kind == "O":
        dtype = np.dtype(_INFERRED.get(pd.api.types.infer_dtype(values.astype(object)), "object"))
    if datatype in DATATYPES and dtype.kind in "biuf":
        values, dtype = as_datatype(values, datatype, name), DATATYPES[datatype]
    elif datatype == "BYTES" and dtype.kind in "iu":  # codes, which a file does not tell from numbers
        values, dtype = values.astype(object).map(str, na_action="ignore"), np.dtype(object)
    elif dtype.kind in "biu" and values.hasnans:  # a server would refuse the blank, or read it as false
        dtype, values = np.dtype(np.float64), values.astype("Float64")
    tensor = {"name": name, "shape": list(shape), "data": plain(values)}
    if dtype.kind not in "biuf":
        return tensor | {"datatype": "BYTES", "parameters": {"content_type": "str"}}
    return tensor | {"datatype": "BOOL" if dtype.kind == "b" else f"{_PREFIXES[dtype.kind]}{8 * dtype.itemsize}"}
