"""`feint.verify`: whether an ONNX network has a VNN-LIB property."""

import gzip
import io
import math
import time
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from feint.core.errors import DataError, FeintError, ModelError, UnsupportedError, first_line
from feint.core.extras import require
from feint.core.reading.expansion import check_compressed
from feint.core.validation import number, whole_number, worker_count
from feint.evasion.exact.compiling import working_time
from feint.models.integrity.onnx import check_onnx
from feint.models.links import Margin
from feint.models.network import Network
from feint.models.onnx_runtime import dtype_of, open_session, run_rows
from feint.models.signals import Signal
from feint.verification.deciding import Inquiry
from feint.verification.result import VerificationResult
from feint.verification.vnnlib import Property, read_property

MOST_NETWORK_BYTES, MOST_PROPERTY_BYTES = 2**30, 2**25


def verify(
    onnx_path: str | PathLike[str],
    vnnlib_path: str | PathLike[str],
    seconds: float = 60,
    seed: int = 0,
    n_jobs: int = -1,
) -> VerificationResult:
    """Prove that no input is unsafe, or find one that is.

    Args:
        onnx_path: The network. Either file may be gzipped.
        vnnlib_path: The property, in VNN-LIB 1.0. It describes the unsafe inputs and outputs.
        seconds: The time after which the verdict is `unknown`. Compiling Feint's kernels does not count.
        seed: Seeds the search for an unsafe input.
        n_jobs: Threads; -1 uses every core.
    """
    number("seconds", seconds, above=0, error=FeintError)
    worker_count(n_jobs)
    started = time.monotonic()
    deadline = working_time() + seconds
    proto = _load(
        Path(onnx_path), "an ONNX network", MOST_NETWORK_BYTES, partial(_parse_network, Path(onnx_path)), ModelError
    )
    claim = _load(Path(vnnlib_path), "a property", MOST_PROPERTY_BYTES, _parse, DataError)
    session, notes = open_session(proto, threads=1), []
    run = _runner(session, claim)
    try:
        network = _read(proto, claim, run)
    except UnsupportedError as error:
        network, notes = None, [f"There is no proof, and the network was only attacked. {error}"]
    dtype = dtype_of(session.get_inputs()[0])
    inquiry = Inquiry(network, run, dtype, deadline, whole_number("seed", seed, least=0), n_jobs)
    holds, example = inquiry.decide(claim.cases), inquiry.example
    notes += ["No input meets the property's bounds, so it holds of any network."] * (not claim.cases)
    return VerificationResult(
        verdict="violated" if example is not None else "holds" if holds else "unknown",
        example=example,
        outputs=None if example is None else run(example[None])[0],
        seconds=time.monotonic() - started,
        notes=notes,
        is_vacuous=not claim.cases,
    )


def _parse_network(path: Path, content: bytes) -> Any:
    """Its weights may be in files beside it."""
    onnx = require("onnx", "onnx", "Verifying a network")
    onnx.load_external_data_for_model(proto := onnx.load_from_string(content), str(path.absolute().parent))
    check_onnx(proto)
    return proto


def _parse(content: bytes) -> Property:
    return read_property(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read())


def _load(path: Path, what: str, most: int, parse: Callable[[bytes], Any], error: type[FeintError]) -> Any:
    try:
        check_compressed(path)
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(most + 1)
        if len(content) > most:
            raise error(f"It is over the limit of {most // 2**20:,} MiB.")
        return parse(content)
    except FeintError as cause:
        raise type(cause)(f"{path}: {cause}") from None
    except UnicodeError:
        raise error(f"{path} is not UTF-8 text. Give the network first, and save the property as UTF-8.") from None
    except Exception as cause:  # gzip and protobuf have their own errors for a damaged file
        reason = getattr(cause, "strerror", None) or first_line(cause)[:200]
        raise error(f"Cannot read {path} as {what}: {reason}. Give the network first, and then the property.") from None


def _runner(session: Any, claim: Property) -> Callable[[np.ndarray], np.ndarray]:
    """The network's outputs, flat, as ONNX Runtime computes them."""
    if len(feeds := session.get_inputs()) != 1 or not feeds[0].type.startswith(("tensor(float", "tensor(double")):
        raise ModelError("VNN-LIB 1.0 describes a network with one input, of floats. Export it so.")

    def run(points: np.ndarray) -> np.ndarray:
        return np.hstack([np.reshape(each, (len(points), -1)) for each in run_rows(session, [points])]).astype(float)

    sizes = [size for size in feeds[0].shape[len(feeds[0].shape) > 1 :] if isinstance(size, int)]
    try:
        outputs = run(np.zeros((1, claim.inputs))).shape[1]
    except Exception as error:  # ONNX Runtime's errors share no base class
        if math.prod(sizes) == claim.inputs:
            raise ModelError(f"ONNX Runtime cannot run this network: {first_line(error)[:200]}.") from None
        outputs = -1
    if outputs != claim.outputs:
        side = ("inputs", claim.inputs, math.prod(sizes)) if outputs < 0 else ("outputs", claim.outputs, outputs)
        raise DataError(
            "The property has {1} {0}, and the network has {2}. Check that they belong together.".format(*side)
        )
    return run


def _read(proto: Any, claim: Property, run: Callable[[np.ndarray], np.ndarray]) -> Network:
    from feint.models.onnx_layers import trace_graph

    if len(proto.graph.output) != 1:
        raise UnsupportedError("Feint reads an ONNX network only if it has one output.")
    network = trace_graph(proto, proto.graph.output[0].name, [Signal(j) for j in range(claim.inputs)]).network(Margin())
    random = np.random.default_rng(0)
    for case in claim.cases[:8]:
        points = random.uniform(case.low, case.high, (32, claim.inputs))
        ours, rounding = network.checked_sums(points, np.zeros(points.shape))
        if not ((gaps := np.abs(ours - run(points)).max(axis=1)) <= rounding).all():
            raise UnsupportedError(
                f"It does not act as Feint read it: its outputs differ by up to {gaps.max():.3g}. Please report this."
            )
    return network
