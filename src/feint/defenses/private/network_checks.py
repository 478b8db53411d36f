"""Refuses the networks that clipping cannot make private."""

import math
from contextlib import suppress
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from feint.core.errors import FeintError, ModelError, UnsupportedError, first_line
from feint.defenses.private.clipping import Clipper, Logits

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_INSTANCE_NORMS = (nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d)
_TRAINABLE = (nn.Linear, nn.Embedding, nn.LayerNorm, nn.GroupNorm, *_CONVOLUTIONS, *_INSTANCE_NORMS)
# Settings under which a layer stores or pools what it sees, or Opacus misreads it.
_HARMLESS = {"track_running_stats": False, "max_norm": None, "scale_grad_by_freq": False, "sparse": False}
_EXTREMES = (0, -1e4, 1e4, 1e30, math.inf)


def check_layers(module: nn.Module) -> None:
    if any(each.requires_grad and each.dtype not in (torch.float32, torch.float64) for each in module.parameters()):
        raise UnsupportedError("Gradients cannot be clipped reliably at this precision. Call network.float() first.")
    for name, layer in module.named_modules():
        which = f"The network's {type(layer).__name__}" + (f" ({name})" if name else "")
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            raise UnsupportedError(
                f"{which} mixes the rows of a batch and stores their statistics, so it cannot be private. Replace "
                "BatchNorm with GroupNorm or LayerNorm."
            )
        learns = any(each.requires_grad for each in layer.parameters(recurse=False))
        if learns and type(layer) not in _TRAINABLE:
            raise UnsupportedError(
                f"{which} has weights that Feint cannot train privately. Freeze them, or build it from Linear, Conv, "
                "Embedding, LayerNorm, GroupNorm and InstanceNorm layers."
            )
        padding = {"padding_mode": "zeros"} if learns else {}
        for setting, harmless in (_HARMLESS | padding).items():
            if getattr(layer, setting, harmless) != harmless:
                raise UnsupportedError(f"{which} cannot be private as it is. Set {setting}={harmless!r}.")


def rehearse(module: nn.Module, logits: Logits, shape: tuple[int, ...]) -> None:
    """Checks on made-up rows what the list of layers cannot show: how `forward` uses them."""
    try:
        fault = _fault(Clipper(module, logits, 1), shape)
    except FeintError:
        raise
    except Exception as error:  # the user's module may raise anything
        raise ModelError(
            f"A trial of private training on made-up rows raised {type(error).__name__}: {first_line(error)[:200]}. "
            f"The network must take rows of the shape {shape}, and pass each trainable layer its input by position."
        ) from error
    if fault:
        raise UnsupportedError(f"This network cannot be trained privately: {fault}.")


def _fault(clipper: Clipper, shape: tuple[int, ...]) -> str | None:
    first: Any = clipper.learning[0]
    with torch.no_grad():
        for each in clipper.learning:
            each.add_(0.01 * torch.randn_like(each))  # a layer of zeros would hide the faults of those before it
    before = deepcopy(clipper.module.state_dict() | dict(clipper.module.named_buffers()))
    inputs, targets = (2 * torch.rand(5, *shape)).to(first), torch.arange(5, device=first.device) % 2
    others = torch.cat([inputs[:1], (2 * torch.rand(4, *shape) ** 4).to(first)])

    firsts = []
    for rows in (inputs, others):
        with torch.random.fork_rng([first.device] if first.is_cuda else []):  # the same dropout both times
            losses = clipper.losses(rows, targets)
        true = torch.stack([_length(each, clipper.learning) for each in losses])
        if not torch.allclose(clipper.lengths(losses), true.double(), rtol=1e-3, atol=1e-5):
            return (
                "its rows' gradients are not those that pass through its layers. Use each weight only by calling its "
                "own layer, with the rows in their order on the first axis"
            )
        firsts.append(torch.stack([losses[0].detach(), true[0]]))
    mixes = _heeds_extreme_rows(clipper, inputs, targets)
    after = clipper.module.state_dict() | dict(clipper.module.named_buffers())
    if any(not torch.equal(value, after[name]) for name, value in before.items()):
        return "it stores something of the rows that it sees. Remove any running statistics"
    with torch.no_grad():
        clipper.module.eval()
        alone, together = (clipper.losses(inputs[:count], targets[:count])[0] for count in (1, len(inputs)))
    mixes |= not torch.allclose(firsts[0], firsts[1], rtol=1e-5, atol=0)
    if mixes or not torch.isclose(alone, together, 1e-3, 1e-4):
        return "its answer for one row depends on the others in the batch. Remove what mixes them"
    return None


def _heeds_extreme_rows(clipper: Clipper, inputs: Tensor, targets: Tensor) -> bool:
    """A guard against large values, or against overflow, may act on the whole batch only when one row has them."""

    def first_loss(factor: float) -> Tensor:
        with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []), torch.no_grad():
            return clipper.losses(torch.cat([inputs[:1], factor * inputs[1:]]), targets)[0]

    # An embedding has no entries for such rows, and a GPU does not recover from being asked for one.
    looks_up = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in clipper.module.modules())
    usual = first_loss(1)
    for factor in () if looks_up else _EXTREMES:
        with suppress(IndexError, RuntimeError, ValueError, AssertionError):  # it refuses such rows, so none trains it
            if not torch.isclose(first_loss(factor), usual, rtol=1e-5, atol=0):
                return True
    return False


def _length(loss: Tensor, parameters: list[nn.Parameter]) -> Tensor:
    parts = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return torch.stack([part.norm() for part in parts]).norm()
