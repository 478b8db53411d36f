"""`feint.Endpoint`: the user's own scoring endpoint, as a function from rows to answers."""

import re
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any
from urllib.parse import parse_qsl
from weakref import WeakKeyDictionary

import numpy as np

from feint.core.containers import as_array, plain_container, take_rows
from feint.core.errors import FeintError, ModelError, suggestion
from feint.core.validation import check_counts, number, whole_number
from feint.models.function import Function
from feint.models.served.address import Address
from feint.models.served.bearer import token_for
from feint.models.served.datatypes import DATATYPES, Input, declared_inputs
from feint.models.served.faults import Fault
from feint.models.served.formats import format_of
from feint.models.served.pace import wait_for_turn
from feint.models.served.transport import get, post
from feint.models.served.values import as_answers, as_json


@dataclass(frozen=True, repr=False)
class Endpoint:
    """A model that answers over HTTP. Pass it wherever a function would do. Making one sends nothing.

    Attributes:
        url: Ends in `/invocations` (MLflow) or `/v2/models/NAME/infer` (Open Inference, KServe v2).
        batch: The most rows in one request.
        rate: The most requests in a second from this process, retries included. The default is no limit.
        timeout: The most seconds to wait for a connection, and for each part of a reply.
        retries: How often to send a request again after a lost connection, a time-out, or 429, 502, 503 or 504.
        token_variable: The environment variable that holds a bearer token. The default is FEINT_TOKEN, if it is set.
        output: The output that holds the labels or scores, if the model has several.
        tensor: Send the rows as one tensor of this name, and not column by column.
        datatype: For Open Inference: the datatype of all numbers, such as "FP32". The default is what the model's
            metadata declares, or else the rows' own.
    """

    url: str
    _: KW_ONLY
    batch: int = 500
    rate: float | None = None
    timeout: float = 30
    retries: int = 4
    token_variable: str | None = None
    output: str | None = None
    tensor: str | None = None
    datatype: str | None = None

    def __post_init__(self) -> None:
        format_of(Address.of(self.url), self.tensor, self.output, self.datatype)
        if self.datatype not in (None, *DATATYPES):
            raise FeintError(f"There is no datatype {self.datatype!r}. {suggestion(self.datatype, DATATYPES)}")
        check_counts(self, "batch")
        object.__setattr__(self, "retries", whole_number("retries", self.retries, least=0))
        object.__setattr__(self, "timeout", number("timeout", self.timeout, above=0, error=FeintError))
        if self.rate is not None:
            number("rate", self.rate, above=0, error=FeintError)
        for name in ("token_variable", "output", "tensor"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value):
                raise FeintError(f"{name} must be a name, or be left out.")
        if self.token_variable and not re.fullmatch(r"[A-Za-z_]\w*", self.token_variable):
            raise FeintError("token_variable is no environment variable's name. Give the name, and not the token.")

    @property
    def __name__(self) -> str:
        """What messages and results call it."""
        return Address.of(self.url).name

    def __repr__(self) -> str:
        return f"Endpoint({self.__name__!r}, batch={self.batch}, rate={self.rate})"

    def __call__(self, X: Any) -> np.ndarray:
        """A label, a score or several scores for each row of a table or an array, or for each text of a list."""
        rows = _as_rows(X)
        starts = range(0, rows.shape[0], self.batch)
        parts = [self._ask(take_rows(rows, np.arange(i, min(i + self.batch, rows.shape[0])))) for i in starts]
        if len({(part.shape[1:], part.dtype == object) for part in parts}) > 1:
            raise ModelError(f"{self.__name__} changed its kind of answer between requests. It must keep to one.")
        return np.concatenate(parts) if parts else np.empty(0)

    def _ask(self, rows: Any) -> np.ndarray:
        address = Address.of(self.url)
        token, wire = (
            token_for(address, self.token_variable),
            format_of(address, self.tensor, self.output, self.datatype),
        )
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        sending = token, self.timeout, self.retries, partial(wait_for_turn, address, self.rate)
        try:
            if self not in _DECLARED:
                url = wire.metadata_url(address)
                _DECLARED[self] = declared_inputs(get(url, *sending)) if url else {}
            reply = post(address, as_json(wire.request(rows, _DECLARED[self]), rows), *sending)
            try:
                answers = as_answers(wire.answers(reply), len(rows))
            except (AttributeError, KeyError, TypeError, ValueError):
                fix = "Check that the URL's path names the server's format."
                raise Fault(f"answered with JSON that lacks well-formed {wire.expected}", fix) from None
            if token and answers.dtype == object and any(token in str(label) for label in set(answers.ravel())):
                raise Fault("answered with a label that holds the token", "Labels are stored, so it must not.")
            return answers
        except Fault as fault:
            query = address.parts.query or ""
            message = fault.message(address.name, [token, query, *(v for _, v in parse_qsl(query) if len(v) > 3)])
        raise ModelError(message)  # out here, so that it carries no earlier error with the secrets still in it


# Each endpoint's metadata is read once. It is kept apart, so that using an endpoint does not change it.
_DECLARED: WeakKeyDictionary[Endpoint, dict[str, Input]] = WeakKeyDictionary()


class Served(Function):
    is_served = True


def _as_rows(X: Any) -> Any:
    if hasattr(X, "columns") or hasattr(X, "tocsr"):
        return plain_container(X)[0]
    is_texts = isinstance(X, list | tuple) and len(X) and isinstance(X[0], str)
    return np.array(X, dtype=object) if is_texts else as_array(X)
