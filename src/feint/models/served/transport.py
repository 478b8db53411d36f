"""One request and its retries, through urllib3."""

import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, Self

from urllib3 import BaseHTTPResponse, PoolManager, Retry
from urllib3.exceptions import HTTPError, InvalidHeader, NewConnectionError, SSLError, TimeoutError

from feint.models.served.address import Address
from feint.models.served.faults import Fault

LONGEST_WAIT = 120  # seconds
_BUSY = frozenset({429, 502, 503, 504})
_FIXES = {
    404: "Check the URL's path and the model's name.",
    413: "Send fewer rows at a time, with batch= (--batch).",
    429: "Send requests more slowly, with rate= (--rate).",
} | dict.fromkeys((502, 503, 504), "Check that the server is up, or allow more retries= (--retries).")

# urllib3 logs query strings, and malformed replies as they came. It is silent during Feint's requests, and no others.
_sending = ContextVar("sending", default=False)
for _logger in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_logger}").addFilter(lambda record: not _sending.get())


class _Retry(Retry):
    """Keeps to the rate limit, and refuses a long wait."""

    RETRY_AFTER_STATUS_CODES = _BUSY
    wait_for_turn: Callable[[], None]

    def new(self, **changes: Any) -> Self:
        following = super().new(**changes)
        following.wait_for_turn = self.wait_for_turn
        return following

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        try:
            seconds = super().get_retry_after(response)
        except (InvalidHeader, ValueError, OverflowError):
            return None  # so the usual back-off applies
        if seconds is not None and seconds > LONGEST_WAIT:
            raise Fault(
                f"answered with status {response.status}, and asks for a wait of over {LONGEST_WAIT} seconds",
                "Try again later, with a lower rate= (--rate) or a higher quota.",
            )
        return seconds

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        super().sleep(response)
        self.wait_for_turn()


@cache
def _connections(process: int) -> PoolManager:
    """A forked process must not share its parent's sockets."""
    return PoolManager()


def post(
    address: Address, body: bytes, token: str, timeout: float, retries: int, wait_for_turn: Callable[[], None]
) -> Any:
    """The reply's JSON. Raises a `Fault`."""
    response = _request(address.parts.url, body, token, timeout, retries, wait_for_turn)
    if response.status != 200:
        raise _refusal(response, bool(token))
    try:
        return json.loads(response.data)
    except (ValueError, RecursionError):
        what = "a web page" if _is_page(response) else "something"
        raise Fault(
            f"answered with {what} that is not JSON", "Check that the URL is the model's own, and not a sign-in page."
        ) from None


def get(url: str, token: str, timeout: float, retries: int, wait_for_turn: Callable[[], None]) -> Any:
    """The JSON at a URL, or None if the server offers none there. Raises a `Fault` if it is busy or down."""
    response = _request(url, None, token, timeout, retries, wait_for_turn)
    if response.status in _BUSY:
        raise _refusal(response, bool(token))
    with suppress(ValueError, RecursionError):
        return json.loads(response.data) if response.status == 200 else None
    return None


def _request(
    url: str, body: bytes | None, token: str, timeout: float, retries: int, wait_for_turn: Callable[[], None]
) -> BaseHTTPResponse:
    # Scoring changes nothing, so a POST is safe to repeat. A bad certificate, which counts as other, will not mend.
    retry = _Retry(
        retries,
        other=0,
        allowed_methods=None,
        status_forcelist=_BUSY,
        backoff_factor=0.5,
        backoff_max=30,
        raise_on_status=False,
    )
    retry.wait_for_turn = wait_for_turn
    headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "feint"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    wait_for_turn()
    _sending.set(True)
    try:
        return _connections(os.getpid()).request(
            "POST" if body else "GET", url, body=body, headers=headers, timeout=timeout, retries=retry, redirect=False
        )
    except HTTPError as error:
        raise _unreachable(getattr(error, "reason", None) or error, timeout) from None
    finally:
        _sending.set(False)


def _unreachable(reason: BaseException, timeout: float) -> Fault:
    if isinstance(reason, SSLError):
        fix = "Check that it speaks https, and name a private authority's certificate in SSL_CERT_FILE."
        return Fault("gave no secure connection", fix, str(reason))
    if isinstance(reason, TimeoutError) and not isinstance(reason, NewConnectionError):
        fix = "Raise timeout= (--timeout), or lower batch= (--batch)."
        return Fault(f"did not answer within {timeout:g} seconds", fix)
    return Fault("could not be reached", "Check the URL, and that the server is up.", str(reason.__cause__ or reason))


def _refusal(response: BaseHTTPResponse, had_token: bool) -> Fault:
    what = f"answered with status {response.status}"
    if 300 <= response.status < 400:
        return Fault(f"{what}, a redirect", "Feint follows none, so give the URL that it leads to.")
    if response.status in (401, 403):  # the replies that most often repeat a token, so they are never quoted
        return Fault(what, "Check the token, and its rights." if had_token else "Put a bearer token in FEINT_TOKEN.")
    fix = _FIXES.get(response.status, "Check the columns' names and types, and the server's log.")
    return Fault(what, fix, "" if _is_page(response) else _complaint(response.data.decode(errors="replace")))


def _is_page(response: BaseHTTPResponse) -> bool:
    return response.data.lstrip().startswith(b"<")


def _complaint(text: str) -> str:
    """MLflow's is under "message", and Open Inference's under "error"."""
    try:
        reply = json.loads(text)
        complaint = str(reply.get("message") or reply.get("error") or text)
    except (ValueError, AttributeError, RecursionError):
        return text
    # MLflow prints the rows before it says what is wrong with them.
    return complaint.rpartition("Error: ")[2] if "enforce schema" in complaint else complaint
