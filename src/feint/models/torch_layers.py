"""Reads a PyTorch module by watching the functions that it applies to a row, however its code is arranged."""

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from feint.core.containers import as_array
from feint.core.errors import UnsupportedError
from feint.models.torch_survey import CASTS, MOVES, name_of
from feint.models.tracing import Tensor, arithmetic, rearranged
from feint.models.windows import Window, along, averaged, convolved, max_pooled, normalized, summed

# These look at a tensor's layout, and not at its values.
_LOOKS = frozenset(
    "shape size dim ndim ndimension numel dtype device layout is_cuda is_nested requires_grad "
    "is_floating_point is_contiguous stride len _version zeros_like ones_like new_zeros new_ones new_tensor".split()
)
_TAKE_A_LAYOUT = CASTS | {"view_as", "reshape_as", "expand_as"}  # from their second argument
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)


class _Unknown(Exception):
    """A known function, with settings that Feint does not follow."""


class Origins(TorchFunctionMode):
    """Finds the tensors that a run uses and does not visibly make: its weights, and what opaque code computes."""

    def __init__(self, row: torch.Tensor) -> None:
        super().__init__()
        # Holding each tensor keeps its id from being given to another.
        self.made, self.found = {id(row): row}, dict[int, tuple[torch.Tensor, int]]()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for each in tree_leaves((args, kwargs)):
            if isinstance(each, torch.Tensor) and id(each) not in self.made:
                self.found.setdefault(id(each), (each, 0 if each.is_inference() else each._version))
        result = function(*args, **kwargs or {})
        self.made |= {id(each): each for each in tree_leaves(result) if id(each) not in self.found}
        return result

    def is_repeated_by(self, later: "Origins") -> bool:
        """Weights are the same objects in every run. Anything else that appears from nowhere may depend on the row."""
        return all(key in self.found and self.found[key][1] == version for key, (_, version) in later.found.items())


class Reader(TorchFunctionMode):
    def __init__(self, row: torch.Tensor, start: Tensor) -> None:
        super().__init__()
        self.known = {id(row): (row, row._version, start)}
        self.memory = {_memory_of(row)}  # that holds values which depend on the row
        self.refusal: UnsupportedError | None = None
        self.is_in_call = False

    def holds_row(self, argument: Any) -> bool:
        return isinstance(argument, torch.Tensor) and _memory_of(argument) in self.memory

    def refuse(self, name: str) -> None:
        self.refusal = self.refusal or UnsupportedError(
            f"Feint cannot prove through {_layer_running()}, which calls {name}."
        )

    def result(self, outputs: torch.Tensor) -> Tensor | None:
        """None if the outputs were made out of its sight."""
        if self.refusal:
            raise self.refusal
        _, version, tensor = self.known.get(id(outputs), (None, None, None))
        return tensor if version == outputs._version else None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.is_in_call = True
        try:
            return self._call(function, args, kwargs or {})
        finally:
            self.is_in_call = False

    def _call(self, function: Any, args: Any, kwargs: Any) -> Any:
        name = name_of(function)
        # Some arguments lend only their layout.
        looks = name in _LOOKS or name.strip("_") in _LOOKS
        read = (args[1:], kwargs) if looks else args[:1] if name in _TAKE_A_LAYOUT else (args, kwargs)
        traced = [each for each in tree_leaves(read) if id(each) in self.known]
        others = [each for each in tree_leaves(read) if isinstance(each, torch.Tensor) and id(each) not in self.known]
        # An older view of a tensor that was written to depends on the row, and would be taken for weights.
        if any(map(self.holds_row, others)) or (traced and not _is_plain_call(function, tree_leaves((args, kwargs)))):
            self.refuse(name)
        if self.refusal or not traced:
            return function(*args, **kwargs)
        # A write through another view of the same memory leaves what is known of this one stale.
        stale = any(each._version != self.known[id(each)][1] for each in traced)
        # NumPy can read unseen what is written to memory that it shares, and PyTorch marks that as of a fixed size.
        shared = [each for each in others if _memory_of(each) and not each.untyped_storage().resizable()]
        plain = tree_map(self._plain, (args, kwargs)) if name not in MOVES else None
        result = function(*args, **kwargs)
        try:
            if stale:
                raise _Unknown
            made = self._follow(name, function, traced, (args, kwargs), plain, result)
            for real, tensor in zip(tree_leaves(result), made if isinstance(made, list) else [made], strict=True):
                if tuple(real.shape) != tensor.shape or real.dtype not in (traced[0].dtype, torch.float64):
                    raise _Unknown
                if any(real is each for each in shared):
                    raise _Unknown
                self.known[id(real)] = real, real._version, tensor
                self.memory.add(_memory_of(real))
        except UnsupportedError as error:
            self.refusal = error
        except (_Unknown, TypeError, ValueError, AttributeError):
            self.refuse(name)
        return result

    def _follow(self, name: str, function: Any, traced: list[Any], given: Any, plain: Any, result: Any) -> Any:
        first = self.known[id(traced[0])][2]
        if name in CASTS:
            return first
        if name in _TAKE_A_LAYOUT:
            return first.picked(
                np.broadcast_to(first.places, result.shape)
                if name == "expand_as"
                else first.places.reshape(result.shape)
            )
        if name == "pad" and given[1].get("value"):
            raise _Unknown
        if name in MOVES or name == "pad":
            return self._move(function, traced, given)
        rule = _RULES.get(name.strip("_").removesuffix("1d").removesuffix("2d").removesuffix("3d"))
        if rule is None:
            raise _Unknown
        return rule(*plain[0], **{key: value for key, value in plain[1].items() if key != "inplace"})

    def _move(self, function: Any, traced: list[Any], given: Any) -> Any:
        """Run the function itself on the entries' numbers."""
        if any(_is_numbers(each) and id(each) not in self.known for each in tree_leaves(given)):
            raise _Unknown

        def move(*places: np.ndarray) -> Any:
            numbers = {
                id(real): torch.from_numpy(own).to(real.device, torch.float64)
                for real, own in zip(traced, places, strict=True)
            }
            args, kwargs = tree_map(lambda each: numbers.get(id(each), each), given)
            moved = [as_array(each).astype(np.int64) for each in tree_leaves(function(*args, **kwargs))]
            return moved if len(moved) > 1 else moved[0]

        return rearranged([self.known[id(each)][2] for each in traced], move)

    def _plain(self, argument: Any) -> Any:
        if id(argument) in self.known:
            return self.known[id(argument)][2]
        return as_array(argument).astype(np.float64) if isinstance(argument, torch.Tensor) else argument


class UnseenReads(TorchDispatchMode):
    """Compiled code, such as a TorchScript function, can look at the row and steer the module without the reader."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.reader = reader

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            if not self.reader.is_in_call and any(map(self.reader.holds_row, tree_leaves((args, kwargs)))):
                self.reader.refuse(f"{function} from TorchScript or other compiled code")
            return function(*args, **kwargs or {})


def _memory_of(tensor: torch.Tensor) -> int | None:
    is_plain = type(tensor) in _PLAIN_TENSORS and tensor.layout == torch.strided
    return tensor.untyped_storage()._cdata if is_plain else None


def _is_plain_call(function: Any, arguments: list[Any]) -> bool:
    """Rules go by name, which another operator may share, and a subclass of Tensor can redefine any function."""
    owner = getattr(function, "__objclass__", function)
    module = getattr(owner, "__globals__", {}).get("__name__") or getattr(owner, "__module__", None) or "torch"
    is_extension = module.startswith("torch._ops") and not module.endswith(".aten")
    are_plain = all(type(each) in _PLAIN_TENSORS for each in arguments if isinstance(each, torch.Tensor))
    return module.partition(".")[0] == "torch" and not is_extension and are_plain


def _is_numbers(argument: Any) -> bool:
    return isinstance(argument, torch.Tensor) and argument.is_floating_point()


def _layer_running() -> str:
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return next((f"the layer {type(each).__name__}" for each in owners if isinstance(each, torch.nn.Module)), "a hook")


def _expect(condition: Any) -> None:
    if not condition:
        raise _Unknown


# The rules' arguments have the names and order of PyTorch's own.


def _linear(input: Tensor, weight: np.ndarray, bias: np.ndarray | None = None) -> Tensor:
    return input.dense(np.atleast_2d(weight), 0.0 if bias is None else bias)


def _conv(
    input: Tensor, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Tensor:
    _expect(len(input.shape) == weight.ndim)
    before = after = 0 if isinstance(padding, str) else padding
    if padding == "same":
        total = (np.array(weight.shape[2:]) - 1) * dilation
        before, after = total // 2, total - total // 2
    return convolved(input, Window(weight.shape[2:], stride, before, after, dilation), weight, bias)


def _avg_pool(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    _expect(divisor_override is None)
    return averaged(
        input, Window(kernel_size, stride or kernel_size, padding, padding).places(input), count_include_pad
    )


def _max_pool(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    return max_pooled(input, Window(kernel_size, stride or kernel_size, padding, padding, dilation))


def _even_window(input: Tensor, output_size: Any) -> Window:
    size, left = np.divmod(input.shape[2:], output_size)
    _expect(not left.any())
    return Window(size, size)


def _batch_norm(
    input: Tensor,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    _expect(not training)
    gain, shift = 1.0 if weight is None else weight, 0.0 if bias is None else bias
    return normalized(input, running_mean, running_var, gain, shift, eps)


def _dropout(input: Tensor, p: float = 0.5, training: bool = True, train: bool = True) -> Tensor:
    _expect(not (training and train and p))
    return input


def _arithmetic(name: str, input: Any, other: Any) -> Tensor:
    return arithmetic(name, input, other)


_RULES: dict[str, Callable[..., Tensor]] = {
    "linear": _linear,
    "matmul": lambda input, other: _linear(input, other.T),
    "mm": lambda input, mat2: _linear(input, mat2.T),
    "addmm": lambda input, mat1, mat2: _linear(mat1, mat2.T, input),
    "conv": _conv,
    "avg_pool": _avg_pool,
    "max_pool": _max_pool,
    "adaptive_avg_pool": lambda input, output_size: averaged(input, _even_window(input, output_size).places(input)),
    "adaptive_max_pool": lambda input, output_size, return_indices=False: max_pooled(
        input, _even_window(input, output_size)
    ),
    "mean": lambda input, dim, keepdim=False: averaged(input, along(input, dim, keepdim)),
    "sum": lambda input, dim, keepdim=False: summed(input, along(input, dim, keepdim)),
    "batch_norm": _batch_norm,
    "dropout": _dropout,
    "alpha_dropout": _dropout,
    "relu": lambda input: input.relu(),
    "relu6": lambda input: input.clipped(0.0, 6.0),
    "hardtanh": lambda input, min_val=-1.0, max_val=1.0, inplace=False: input.clipped(min_val, max_val),
    "clamp": lambda input, min=None, max=None: input.clipped(min, max),
    "clip": lambda input, min=None, max=None: input.clipped(min, max),
    "leaky_relu": lambda input, negative_slope=0.01: input.leaky(negative_slope),
    "prelu": lambda input, weight: input.leaky(weight.reshape(-1, *(1 for _ in input.shape[2:]))),
    "sigmoid": lambda input: input.sigmoid(),
    "tanh": lambda input: input.tanh(),
    "neg": lambda input: input.scaled(-1.0, steps=0),
    "rsub": lambda input, other: arithmetic("sub", other, input),
    **{
        alias: partial(_arithmetic, name)
        for name, aliases in {"add": "radd iadd", "sub": "isub", "mul": "rmul imul", "div": "truediv itruediv"}.items()
        for alias in [name, *aliases.split()]
    },
}
