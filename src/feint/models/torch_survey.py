"""What one run of a PyTorch module shows about it, and a way to run it without what hides its gradients."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from feint.models.heads import may_be_probability

MOVES = frozenset(
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze permute transpose t T mT movedim "
    "contiguous clone detach expand expand_as repeat narrow select flip roll split chunk unbind cat concat "
    "concatenate stack hstack index_select __getitem__".split()
)
"""Functions that only move entries about."""

CASTS = frozenset(["to", "float", "double", "type", "type_as", "cpu", "cuda"])

_HEADS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "softmax": lambda logits: logits.softmax(1),
    "log_softmax": lambda logits: logits.log_softmax(1),
    "sigmoid": torch.sigmoid,
}
_STAIRS = ("round", "floor", "ceil", "trunc", "sign")


def name_of(function: Any) -> str:
    """A property such as `x.T` arrives as its getter."""
    name = getattr(function, "__name__", "")
    return function.__self__.__name__ if name == "__get__" else name


@dataclass(frozen=True)
class Survey:
    squashes: bool = False  # whether the outputs come from a softmax or a sigmoid
    head: str | None = None  # the function that makes all the outputs from logits
    heads_before: int = 0  # earlier calls of that function
    rounds: tuple[str, ...] = ()  # functions without a gradient that it applies
    writes: bool = False  # whether it changes its input
    wavers: bool = False
    may_be_probability: bool = False
    gives_floats: bool = True

    @classmethod
    def of(cls, run: Callable[[torch.Tensor], torch.Tensor], rows: torch.Tensor, script: str = "") -> Self:
        """`script` is the graph of a TorchScript module, whose calls cannot be watched."""
        inputs = rows.clone()
        with _Calls() as calls:
            outputs = run(inputs)
        names, outputs = calls.leading_to(outputs), outputs.reshape(len(rows), -1)
        scripted = [name for name in re.findall(r"aten::(\w+)", script) if name not in MOVES | CASTS]
        last = (["", *scripted, *names])[-1]
        # Of a script that returns several parts, the last function may have made another than the scores.
        has_parts = re.search(r"prim::(Tuple|Dict|List)Construct.*\n\s*return", script) is not None
        again = (run(rows.clone()).reshape(outputs.shape) for _ in range(3))
        survey = cls(
            squashes=last in ("softmax", "sigmoid") and not has_parts,
            rounds=tuple(name for name in _STAIRS if name in names),
            writes=inputs._version > 0,
            may_be_probability=may_be_probability(scripted + names),
            gives_floats=outputs.is_floating_point(),
            wavers=any(
                not torch.allclose(outputs.double(), each.double(), 1e-4, 1e-6, equal_nan=True) for each in again
            ),
        )
        if script or last not in _HEADS or (last == "sigmoid") != (outputs.shape[1] == 1):
            return survey
        headless = replace(survey, head=last, heads_before=names.count(last) - 1)
        with torch.random.fork_rng([]), Unmasked(headless):
            logits = run(rows.clone()).reshape(outputs.shape)
        # A softmax along another axis, or a slice of one, is no head.
        fits = torch.allclose(_HEADS[last](logits), run(rows.clone()).reshape(outputs.shape).to(logits), 1e-3, 1e-6)
        return headless if fits else survey


class Unmasked(TorchFunctionMode):
    """For one run: leaves the head out, and lets gradients pass straight through rounding (Athalye et al., 2018)."""

    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self.head, self.heads_before = survey.head, survey.heads_before

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(function), kwargs or {}
        if name == self.head:
            self.heads_before -= 1
            if self.heads_before == -1:
                return args[0] if args else kwargs["input"]
        result = function(*args, **kwargs)
        if name in _STAIRS and args and args[0].requires_grad:
            return result.detach() + (args[0] - args[0].detach())
        return result


class _Calls(TorchFunctionMode):
    """Lists the functions that compute tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        # By id: how many calls were listed once a tensor's values existed. Holding it keeps its id from being reused.
        self.made: dict[int, tuple[torch.Tensor, int]] = {}

    def leading_to(self, outputs: torch.Tensor) -> list[str]:
        """Without those that came later, and made something else that the module returns."""
        return self.names[: self.made.get(id(outputs), (None, len(self.names)))[1]]

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        if name_of(function) in MOVES | CASTS:
            counts = [self.made[id(each)][1] for each in tree_leaves(args) if id(each) in self.made]
            self.made |= {id(each): (each, max(counts)) for each in tree_leaves(result) if counts}
        elif isinstance(result, torch.Tensor):
            self.names.append(name_of(function))
            self.made[id(result)] = result, len(self.names)
        return result
