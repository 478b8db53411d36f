"""Limits each row's gradient. A row's length and its part of the sum come from the same numbers, in float64.

A length that is worked out apart from the sum, as in ghost clipping, can cancel to nothing while the gradient is long.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import torch
from opacus.grad_sample import GradSampleModule
from torch import Tensor, nn

from feint.core.errors import UnsupportedError

Logits = Callable[[nn.Module, Tensor], Tensor]

_VALUES_AT_ONCE = 2**22


class _Call(NamedTuple):
    layer: Any
    inputs: Tensor
    slopes: Tensor  # of the loss, in the layer's outputs


class _Gradients(NamedTuple):
    """One parameter's, for some rows."""

    squares: Tensor  # by row: the squared length
    add: Callable[[Tensor, Tensor], Any]  # adds them to a total, each times its row's factor


class Clipper:
    """Works on a copy of the network, since hooks and layers may keep rows."""

    def __init__(self, module: nn.Module, logits: Logits, clip: float) -> None:
        self.module, self._logits, self._clip = deepcopy(module).train(), logits, clip
        self.learning = [each for each in self.module.parameters() if each.requires_grad]
        self._seen: list[tuple[nn.Module, Tensor, Tensor]] = []
        for layer in self.module.modules():
            if _learning(layer):
                layer.register_forward_hook(self._note, prepend=True)

    def summed(self, inputs: Tensor, targets: Tensor) -> list[Tensor]:
        """By parameter, in float64: the sum of the rows' gradients, each shortened to `clip` at most."""
        totals: dict[Tensor, Tensor] = {each: torch.zeros_like(each, dtype=torch.float64) for each in self.learning}
        for lengths, gradients in self._in_parts(self.losses(inputs, targets)) if len(inputs) else ():
            # A row that overflows adds nothing, or else it would show as NaN in every weight.
            factors = torch.where(lengths.isfinite(), self._clip / lengths.clamp(min=self._clip), 0)
            for parameter, each in gradients.items():
                each.add(totals[parameter], factors)
        return list(totals.values())

    def losses(self, inputs: Tensor, targets: Tensor) -> Tensor:
        self._seen = []
        losses = nn.functional.cross_entropy(self._logits(self.module, inputs), targets, reduction="none")
        for layer, given, _ in self._seen:
            if given.shape[:1] != (len(inputs),):
                raise UnsupportedError(
                    f"This network cannot be trained privately: its {type(layer).__name__} is not given the batch's "
                    "rows on the first axis. Keep them there in every trainable layer."
                )
        return losses

    def lengths(self, losses: Tensor) -> Tensor:
        """Of each row's gradient, for the latest `losses`."""
        return torch.cat([lengths for lengths, _ in self._in_parts(losses)])

    def _note(self, layer: nn.Module, given: tuple[Tensor, ...], outputs: Tensor) -> Tensor:
        """Later layers may write to either tensor, so they get copies."""
        if outputs.requires_grad:
            self._seen.append((layer, given[0].detach().clone(), outputs))
        return outputs.clone()

    def _in_parts(self, losses: Tensor) -> Iterator[tuple[Tensor, dict[Tensor, _Gradients]]]:
        """For a few rows at a time: their gradients' lengths, and the gradients by parameter."""
        outputs = [each for _, _, each in self._seen]
        slopes = torch.autograd.grad(losses.sum(), outputs, materialize_grads=True) if outputs else ()
        uses: dict[Tensor, list[_Call]] = defaultdict(list)
        for (layer, inputs, _), own in zip(self._seen, slopes, strict=True):
            for parameter in _learning(layer):
                uses[parameter].append(_Call(layer, inputs, own))
        forms = {parameter: _form(parameter, calls) for parameter, calls in uses.items()}
        held = sum(parameter.numel() for parameter, form in forms.items() if form is _dense)
        at_once = max(_VALUES_AT_ONCE // max(held, 1), 1)
        for rows in torch.split(torch.arange(len(losses), device=losses.device), at_once):
            gradients = {
                parameter: forms[parameter](parameter, [_Call(c.layer, c.inputs[rows], c.slopes[rows]) for c in calls])
                for parameter, calls in uses.items()
            }
            none = losses.new_zeros(len(rows), dtype=torch.float64)
            yield sum((each.squares for each in gradients.values()), none).sqrt(), gradients


def _learning(layer: nn.Module) -> list[Tensor]:
    return [each for each in layer.parameters(recurse=False) if each.requires_grad]


def _form(parameter: Tensor, calls: list[_Call]) -> Callable[[Tensor, list[_Call]], _Gradients]:
    (layer, inputs, _), *others = calls
    if type(layer) is nn.Linear and parameter is layer.weight and inputs.ndim == 2 and not others:
        return _outer_products
    return _looked_up if all(type(each.layer) is nn.Embedding for each in calls) else _dense


def _outer_products(parameter: Tensor, calls: list[_Call]) -> _Gradients:
    """Each is one vector times another, so its length is the product of theirs, and nothing can cancel."""
    inputs, slopes = calls[0].inputs.double(), calls[0].slopes.double()
    squares = inputs.square().sum(1) * slopes.square().sum(1)
    return _Gradients(squares, lambda total, factors: total.addmm_(_finite(slopes).T * factors, _finite(inputs)))


def _looked_up(parameter: Tensor, calls: list[_Call]) -> _Gradients:
    """A row's gradient is zero but for the entries of the embedding that it looked up."""
    count, keys, parts = len(calls[0].inputs), [], []
    for layer, inputs, slopes in calls:
        tokens = inputs.reshape(count, -1)
        learnt = tokens != (-1 if layer.padding_idx is None else layer.padding_idx)
        keys.append((tokens + len(parameter) * torch.arange(count, device=tokens.device)[:, None])[learnt])
        parts.append(slopes.reshape(*tokens.shape, -1)[learnt].double())
    distinct, which = torch.unique(torch.cat(keys), return_inverse=True)
    rows, entries = distinct // len(parameter), distinct % len(parameter)
    values = parts[0].new_zeros(len(distinct), parameter.shape[1]).index_add_(0, which, torch.cat(parts))
    squares = values.new_zeros(count).index_add_(0, rows, values.square().sum(1))
    return _Gradients(
        squares, lambda total, factors: total.index_add_(0, entries, _finite(values) * factors[rows, None])
    )


def _dense(parameter: Tensor, calls: list[_Call]) -> _Gradients:
    values = torch.stack([_by_row(parameter, each).reshape(len(each.inputs), -1).double() for each in calls]).sum(0)
    return _Gradients(
        values.square().sum(1), lambda total, factors: total.add_((factors @ _finite(values)).view(total.shape))
    )


def _by_row(parameter: Tensor, call: _Call) -> Tensor:
    layer, inputs, slopes = call
    if type(layer) is nn.Linear and parameter is layer.bias:  # Opacus would work out the weight's too
        return slopes.reshape(len(slopes), -1, len(parameter)).sum(1)
    if type(layer) is nn.Embedding and layer.padding_idx is not None:
        slopes = slopes * (inputs != layer.padding_idx)[..., None]
    return GradSampleModule.GRAD_SAMPLERS[type(layer)](layer, [inputs], slopes)[parameter]


def _finite(values: Tensor) -> Tensor:
    """A factor of 0 would not remove NaN or an infinity."""
    return values.nan_to_num(0, 0, 0)
