"""Runs pieces of work on a Dask cluster."""

import io
import pickle
import queue
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import islice
from types import FunctionType
from typing import Any

from threadpoolctl import threadpool_limits

from feint.core.errors import FeintError, first_line
from feint.core.extras import require

_PATIENCE = 120.0  # seconds that a cluster may be without workers
_IN_FLIGHT = 3  # pieces for each worker

_loaded: dict[str, Any] = {}
_one_at_a_time = threading.Lock()


class ClusterError(Exception):
    """No `FeintError`, since those mark a method that does not apply, and the run would go on without it."""


@contextmanager
def client_for(scheduler: Any) -> Iterator[Any]:
    """From an address, a client, None for the active client if there is one, or False for none."""
    if scheduler is None and (distributed := sys.modules.get("distributed")):
        with suppress(ValueError):
            scheduler = distributed.default_client()
    if scheduler is None or scheduler is False or hasattr(scheduler, "scheduler_info"):
        yield scheduler or None
        return
    if not isinstance(scheduler, str):
        raise FeintError(f"scheduler must be an address or a Dask client, not {scheduler!r}.")
    try:
        client = require("distributed", "dask", "A cluster").Client(scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        if isinstance(error, FeintError):
            raise
        raise FeintError(f"Cannot reach the Dask scheduler at {scheduler}: {first_line(error)}.") from None
    with client:
        yield client


def on_cluster(client: Any, work: Callable[[Any], Any], items: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Outcomes by number, as they finish. `work`, which holds the model, goes to each worker once."""
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    name, waiting, running = f"feint-work-{uuid.uuid4().hex}", iter(items), dict[Any, int]()
    packages = {"feint", "numpy", "scipy", "pandas", "numba"}  # and those that the work turns out to hold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # The scheduler can make a task's result again, where scattered data would be lost with its worker.
        shared, last_seen = client.submit(bytes, _packed(work, packages), key=name), time.monotonic()
        try:
            while True:
                workers = len(client.nthreads())
                last_seen = time.monotonic() if workers else last_seen
                if time.monotonic() - last_seen > _PATIENCE:
                    raise ClusterError(f"The Dask cluster has had no workers for {_PATIENCE:g} seconds. Start some.")
                for number, item in islice(waiting, max(_IN_FLIGHT * max(workers, 1) - len(running), 0)):
                    piece = _packed(item, packages)
                    arguments = (_packed(_versions(packages), set()), f"of {name}", shared, piece)
                    running[future := client.submit(_do, *arguments, key=f"feint-{uuid.uuid4().hex}")] = number
                    future.add_done_callback(finished.put)
                if not running:
                    return
                with suppress(queue.Empty):
                    yield running.pop(future := finished.get(timeout=2)), _outcome(future)
        except OSError as error:
            raise ClusterError(f"The Dask scheduler was lost: {first_line(error)}.") from None
        finally:
            for future in (*running, shared):
                future.release()


def _packed(value: Any, packages: set[str]) -> bytes:
    """Adds the packages of the classes and functions in it to `packages`."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, held: Any) -> Any:
            if isinstance(held, type | FunctionType):
                packages.add((held.__module__ or "").partition(".")[0])
            return super().reducer_override(held)

    try:
        Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    except Exception as error:  # a model's own pickling may raise anything
        raise ClusterError(
            f"The model cannot be sent to the workers: {first_line(error)}. Pass scheduler=False."
        ) from None


def _versions(packages: Iterable[str]) -> dict[str, str]:
    """Of those that are imported here and state one."""
    stated = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    return {name: str(version) for name, version in stated.items() if version and name != "__main__"}


def _mismatch(versions: dict[str, str]) -> ClusterError | None:
    """Another version of a library may load the model without complaint, and then predict or train otherwise."""
    for name, version in versions.items():
        if (own := str(getattr(import_module(name), "__version__", "of no version"))) != version:
            return ClusterError(
                f"A Dask worker has {name} {own}, and this machine has {version}, so their results could differ. "
                "Install the same versions on every worker, or run without the cluster."
            )
    return None


def _outcome(future: Any) -> Any:
    try:
        succeeded, outcome = pickle.loads(future.result())
    except Exception as error:  # Dask has many, for a worker that died or that lacks a library
        raise ClusterError(
            f"The cluster failed: {first_line(error)[:300].rstrip('.')}. Each worker needs this version of Feint, the "
            "model's library and any module of yours that the model uses."
        ) from None
    if not succeeded:
        raise outcome
    return outcome


def _do(versions: bytes, name: str, work: bytes, item: bytes) -> bytes:
    """Learners share random state within a process, so a worker's threads take turns."""
    if refusal := _mismatch(pickle.loads(versions)):
        return _packed((False, refusal), set())
    with _one_at_a_time:
        if name not in _loaded:
            _loaded.clear()
            _loaded[name] = pickle.loads(work)
        piece = pickle.loads(item)
        with threadpool_limits(1):
            try:
                return _packed((True, _loaded[name](piece)), set())
            except Exception as error:  # it is raised again where the run is
                return _packed((False, error), set())
