"""PyTorch modules, as functions from rows to logits or probabilities."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch

from feint.core.containers import as_array
from feint.core.errors import UnsupportedError, first_line
from feint.core.table import Table
from feint.models.encoding import Differentiable
from feint.models.function import Function
from feint.models.heads import head_link, threshold_needed
from feint.models.links import Link
from feint.models.network import Network, Pullback
from feint.models.signals import Signal
from feint.models.torch_layers import Origins, Reader, UnseenReads
from feint.models.torch_outputs import scores_among
from feint.models.torch_survey import Survey, Unmasked
from feint.models.tracing import Tracer

_CALL_VALUES = 2**20


class Module(Function):
    """It is run in evaluation mode, on its own device, and with random numbers that are not the caller's."""

    def __init__(self, model: Any) -> None:
        super().__init__(model, self._forward, logit=True)
        held = next((each for each in chain(model.parameters(), model.buffers()) if each.is_floating_point()), None)
        self.like, self._has_weights = torch.empty(0) if held is None else held, held is not None
        self.survey = Survey()
        self._borrowed, self._draws, self._needs_threshold = False, 0, False

    @property
    def precision(self) -> type[np.floating]:
        return np.float32 if self.like.is_floating_point() and self.like.dtype != torch.float64 else np.float64

    def introduce(self, X: Any, positive: Any, benign: Any, labels: Sequence[Any], thresholded: bool | None) -> None:
        is_new = X.shape[0] and not self.columns
        if is_new:
            with self.explaining_errors(X), self.borrowed(), torch.no_grad():
                self.survey = self._survey(X[:2])
            self.logit, self.wavers, self.masks = self.survey.gives_floats, self.survey.wavers, self.survey.rounds
        super().introduce(X[:64], positive, benign, labels, thresholded)
        if is_new and self.columns == 1 and self.logit:
            self.gives_probabilities = self.survey.squashes
            doubtful = self.survey.may_be_probability and not self.survey.squashes
            self._needs_threshold = doubtful and bool((self._answers(X[:64]) >= 0).all())
        if self._needs_threshold and thresholded is False:
            raise threshold_needed(self.name)
        self._needs_threshold &= not thresholded  # an audit derives its threshold from an fpr only later

    def _survey(self, rows: Any) -> Survey:
        """Rows are given in its weights' type, or in their own if it has no weights or will not take that."""
        script, array = str(getattr(self.model, "inlined_graph", "")), _dense(rows)
        own = torch.empty(0) if array.dtype.kind == "O" else torch.from_numpy(np.empty(0, array.dtype))
        self.like = self.like if self._has_weights or not own.is_floating_point() else own
        try:
            return Survey.of(self.outputs, self.tensor(rows), script)
        except RuntimeError:
            if own.is_floating_point():
                raise
        self.like = own.to(self.like.device)
        return Survey.of(self.outputs, self.tensor(rows), script)

    def reseed(self, seed: int) -> None:
        self._draws = int(np.random.default_rng(seed).integers(2**62))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        if self._borrowed:
            yield
            return
        modes, device = {module: module.training for module in self.model.modules()}, self.like.device
        on_cpu = device.type == "cpu"
        devices = [] if on_cpu else range(torch.get_device_module(device).device_count())
        try:
            with torch.random.fork_rng(devices, device_type=device.type), torch.inference_mode(False):
                self._borrowed, self._draws = True, self._draws + 1
                (torch.default_generator.manual_seed if on_cpu else torch.manual_seed)(self._draws)
                # A module from torch.export refuses, and keeps the mode that it was exported in.
                if any(modes.values()):
                    with suppress(NotImplementedError):
                        self.model.eval()
                yield
        finally:
            self._borrowed = False
            for module, training in modes.items():
                if module.training != training:
                    module.train(training)

    def tensor(self, rows: Any) -> torch.Tensor:
        """A copy that the module may write to."""
        array = _dense(rows)
        shaped = np.array(array, dtype=self.precision, order="C").reshape(len(array), *self.row_shape or (-1,))
        return torch.from_numpy(shaped).to(self.like)

    def outputs(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = scores_among(self.model(inputs), len(inputs), self.name)
        # `squeeze()` takes the batch's own axis from a batch of one.
        return outputs.reshape(1, -1) if len(inputs) == 1 else outputs

    def gradients(self, table: Table) -> Differentiable:
        self._check_floats()
        if table.levels:
            raise UnsupportedError(f"{self.name} reads categories as numbers. For gradients, make the columns numeric.")
        gradients = Autograd(self)
        try:
            with self.borrowed():
                sums, pullback = gradients.sums_at(table.numbers[:2].astype(self.precision))
                pullback(np.ones_like(sums))
        except Exception as error:  # the user's module may raise anything
            reason = first_line(error.__cause__ or error)
            raise UnsupportedError(f"PyTorch cannot differentiate {self.name}: {reason}.") from error
        return gradients

    def _check_floats(self) -> None:
        if not (self.like.is_floating_point() and self.survey.gives_floats):
            raise UnsupportedError(f"{self.name} takes or returns whole numbers, which have no gradient.")

    def link(self, head: str | None) -> Link:
        return head_link(head, self.columns, self.precision)

    def _forward(self, rows: Any, unmasked: bool = False) -> np.ndarray:
        inputs = self.tensor(rows)
        with self.borrowed(), torch.no_grad():
            parts = []
            for part in torch.split(inputs, max(_CALL_VALUES // max(inputs[0].numel(), 1), 16)):
                with Unmasked(self.survey) if unmasked else nullcontext():
                    parts.append(self.outputs(part))
            return as_array(torch.cat(parts))

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._forward(inputs, unmasked=True)

    def _read(self, table: Table, inputs: list[Signal]) -> Network:
        self._check_floats()
        hidden = UnsupportedError(f"Feint cannot see into all of {self.name}. For a proof, use no TorchScript.")
        if isinstance(self.model, torch.jit.ScriptModule):
            raise hidden
        if self.like.dtype not in (torch.float32, torch.float64):
            raise UnsupportedError(f"{self.name} works in {self.like.dtype}, which rounds too coarsely for a proof.")
        if self.survey.wavers:
            raise UnsupportedError(f"{self.name} gives different answers to the same row.")
        if self.columns == 1 and self.survey.squashes and not self.survey.head:
            raise UnsupportedError(f"{self.name} returns part of a softmax. For a proof, return all of it.")
        with self.borrowed(), torch.no_grad():
            first, row = self.tensor(table.numbers[:1]), self.tensor(table.numbers[:1])
            reader = Reader(row, Tracer.start(inputs, self.precision, _coarseness(self.like)).reshaped(*row.shape))
            with Origins(first) as before:
                self.outputs(first)
            with UnseenReads(reader), reader, Origins(row) as again, Unmasked(self.survey):
                outputs = self.outputs(row)
        if (sums := reader.result(outputs)) is None or not before.is_repeated_by(again):
            raise hidden
        return sums.network(self.link(self.survey.head))


@dataclass(frozen=True)
class Autograd:
    """Gradients are of the logits, before any softmax can flatten them. Call it while the module is borrowed."""

    module: Module

    @property
    def dtype(self) -> type[np.floating]:
        return self.module.precision

    @cached_property
    def takes_logarithm(self) -> bool:
        return self.module.gives_probabilities and not self.module.survey.head

    @property
    def link(self) -> Link:
        squashing = "sigmoid" if self.module.columns == 1 else "softmax"
        return self.module.link(squashing if self.takes_logarithm else self.module.survey.head)

    def sums_at(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        module, survey = self.module, self.module.survey
        points = torch.from_numpy(inputs).to(module.like).requires_grad_()
        with torch.enable_grad(), module.explaining_errors(inputs):
            shaped = points.view(len(inputs), *module.row_shape or (-1,))
            with Unmasked(survey) if survey.head or survey.rounds else nullcontext():
                sums = module.outputs(shaped.clone() if survey.writes else shaped)
            sums = sums.reshape(len(inputs), -1)
            if self.takes_logarithm:
                sums = sums.double().logit(1e-15) if module.columns == 1 else (sums.double() + 1e-300).log()

        def pullback(weights: np.ndarray) -> np.ndarray:
            if not sums.requires_grad:
                return np.zeros_like(inputs)
            (gradients,) = torch.autograd.grad(
                sums, points, torch.from_numpy(weights).to(sums), retain_graph=True, materialize_grads=True
            )
            return as_array(gradients).astype(self.dtype, copy=False)

        return as_array(sums), pullback


def _dense(rows: Any) -> np.ndarray:
    return rows.toarray() if hasattr(rows, "toarray") else as_array(rows)


def _coarseness(like: torch.Tensor) -> float:
    """Accelerators multiply in TensorFloat-32 by default, and a setting lets any device use bfloat16."""
    if like.dtype == torch.float64:
        return 0.0
    if torch.get_float32_matmul_precision() == "medium":
        return 2.0**-6
    return 2.0**-9 * (like.device.type != "cpu" or torch.get_float32_matmul_precision() == "high")
