"""Finds the scores in what a PyTorch module returns."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import torch

from feint.core.errors import ModelError

_NAMES = ("logits", "logit", "scores", "score", "probabilities", "probs")


def scores_among(outputs: Any, rows: int, module: str) -> torch.Tensor:
    """The part with a usual name for scores, or else the only one that has numbers for each row.

    In a plain tuple it is the first, as is the convention, unless a narrower part puts that in doubt.
    """
    if isinstance(outputs, torch.Tensor):
        return outputs
    parts = _parts(outputs)
    for name in _NAMES:
        if isinstance(named := parts.get(name, getattr(outputs, name, None)), torch.Tensor):
            return named
    by_row = {key: part for key, part in parts.items() if _has_floats_by_row(part, rows)}
    if len(by_row) == 1:
        return next(iter(by_row.values()))
    if 0 in by_row and by_row[0].numel() <= min(
        part.numel() for part in by_row.values() if part.ndim or part is by_row[0]
    ):
        return by_row[0]
    raise ModelError(
        f"{module} returns a {type(outputs).__name__}, and Feint cannot tell which part holds its scores. Return them "
        'alone, or in a dict under "logits".'
    )


def _parts(outputs: Any) -> Mapping[Any, Any]:
    if isinstance(outputs, Mapping):
        return outputs
    if isinstance(outputs, tuple | list):
        return dict(enumerate(outputs))
    if is_dataclass(outputs):
        return {field.name: getattr(outputs, field.name) for field in fields(outputs)}
    return getattr(outputs, "__dict__", {})


def _has_floats_by_row(part: Any, rows: int) -> bool:
    """`squeeze()` takes the batch's own axis from a batch of one."""
    return isinstance(part, torch.Tensor) and part.is_floating_point() and (rows == 1 or part.shape[:1] == (rows,))
