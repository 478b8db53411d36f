"""The bias of a PyTorch module's logits."""

from functools import partial
from typing import Any

import numpy as np
import torch

from feint.defenses.intercepts.intercept import Intercept, by_sum

_TRIED = 3


def intercepts_of(module: Any, classes: int) -> list[Intercept]:
    """The last parameters that have an entry for each logit."""
    sizes = (1, 2) if classes == 2 else (classes,)
    names = [name for name, each in module.named_parameters() if each.ndim <= 1 and each.numel() in sizes]
    return [Intercept(partial(_add, name)) for name in names[::-1][:_TRIED]]


def _add(name: str, module: Any, amounts: np.ndarray) -> None:
    bias = dict(module.named_parameters())[name]
    with torch.no_grad():
        bias += bias.new_tensor(by_sum(amounts, bias.numel())).view(bias.shape)
