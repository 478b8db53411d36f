"""Reads an ONNX graph as a network, one node after another."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from feint.core.errors import UnsupportedError
from feint.models.blends import Input
from feint.models.onnx_runtime import ancestors, attributes, open_session, require_standard, row_shape
from feint.models.tracing import Tensor, Tracer, arithmetic, rearranged
from feint.models.windows import Window, along, averaged, convolved, max_pooled, normalized, summed

_MOVES = frozenset(
    "Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Gather Concat Split Expand Tile Pad".split()
)
_PRECISIONS: dict[int, type[np.floating]] = {onnx.TensorProto.FLOAT: np.float32, onnx.TensorProto.DOUBLE: np.float64}


def trace_graph(proto: Any, output: str, inputs: Sequence[Input]) -> Tensor:
    """One of the graph's values, for one row."""
    require_standard(proto)
    values: dict[str, Any] = {each.name: numpy_helper.to_array(each) for each in proto.graph.initializer}
    feeds = [each for each in proto.graph.input if each.name not in values]
    if len(feeds) != 1 or (dtype := _PRECISIONS.get(feeds[0].type.tensor_type.elem_type)) is None:
        raise UnsupportedError("Feint reads an ONNX network only if it has one input, of float32 or float64.")
    sizes = [each.dim_value or None for each in feeds[0].type.tensor_type.shape.dim]
    row = Tracer.start(inputs, dtype).reshaped(*row_shape(sizes, len(inputs)))
    # A graph for batches of one size gets that many copies, of which only the first one's neurons are kept.
    copies = sizes[0] if sizes and sizes[0] and row.shape[0] == 1 else 1
    values[feeds[0].name] = row.picked(np.repeat(row.places, copies, axis=0))
    for node in ancestors(proto.graph, output):
        try:
            made = _follow(proto, node, [values[name] if name else None for name in node.input])
        except UnsupportedError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError):
            raise UnsupportedError(f"Feint cannot prove through this ONNX model's {node.op_type} operator.") from None
        values |= zip(node.output, made if isinstance(made, list) else [made], strict=False)
    if not isinstance(values.get(output), Tensor):
        raise UnsupportedError("This ONNX model's output does not depend on its input.")
    return values[output].picked(values[output].places.reshape(copies, -1)[0])


def _follow(proto: Any, node: Any, given: list[Any]) -> Any:
    traced, settings = [each for each in given if isinstance(each, Tensor)], attributes(node)
    if node.op_type == "Constant" and "value" in settings:
        return settings["value"]
    if node.op_type in ("Shape", "Size") or not traced:
        _expect(not node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "Dropout")))
        return _evaluate(proto, node, [np.zeros(each.shape) if isinstance(each, Tensor) else each for each in given])
    if node.op_type in _MOVES:
        constants = [each for each in given if isinstance(each, np.ndarray) and each.dtype.kind == "f"]
        _expect(not settings.get("value") and not any(each.any() for each in constants))

        def move(*places: np.ndarray) -> list[np.ndarray]:
            numbers = iter(places)
            arrays = [next(numbers).astype(float) if isinstance(each, Tensor) else _wide(each) for each in given]
            return [each.astype(np.int64) for each in _evaluate(proto, node, arrays)]

        return rearranged(traced, move)
    if node.op_type == "Cast":
        _expect(_PRECISIONS.get(settings["to"]) == traced[0].tracer.dtype)
        return traced[0]
    return _RULES[node.op_type](*map(_wide, given), **settings)


def _evaluate(proto: Any, node: Any, arrays: list[Any]) -> list[np.ndarray]:
    """Have ONNX Runtime run one node."""
    names = ["" if array is None else f"input {i}" for i, array in enumerate(arrays)]
    alone = helper.make_node(node.op_type, names, node.output, domain=node.domain)
    alone.attribute.extend(node.attribute)
    constants = [numpy_helper.from_array(array, name) for name, array in zip(names, arrays, strict=True) if name]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph([alone], "node", [], outputs, constants)
    model = helper.make_model(graph, opset_imports=proto.opset_import, ir_version=max(proto.ir_version, 4))
    try:
        return open_session(model, threads=1).run(None, {})
    except Exception as error:  # its errors share no base class
        raise ValueError from error


def _wide(argument: Any) -> Any:
    return argument.astype(np.float64) if isinstance(argument, np.ndarray) and argument.dtype.kind == "f" else argument


def _expect(condition: Any) -> None:
    if not condition:
        raise ValueError


# The rules take a node's inputs, and then its attributes by their ONNX names. An unknown one is a TypeError.


def _gemm(
    a: Tensor, b: Any, c: Any = None, *, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Tensor:
    _expect(not transA)
    return a.dense(alpha * (b if transB else b.T), 0.0 if c is None else beta * c)


def _matmul(a: Any, b: Any) -> Tensor:
    if isinstance(a, Tensor):
        _expect(b.ndim == 2)
        return a.dense(b.T)
    _expect(a.ndim == 2)
    if len(b.shape) == 1:
        return b.dense(a)
    product = b.picked(b.places.swapaxes(-1, -2)).dense(a)
    return product.picked(product.places.swapaxes(-1, -2))


def _window(
    x: Tensor,
    kernel_shape: Any,
    strides: Any = 1,
    pads: Any = (0, 0),
    dilations: Any = 1,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Window:
    _expect(not ceil_mode)
    before, after = np.reshape(pads, (2, -1))
    if auto_pad.startswith("SAME"):
        space = np.array(x.shape[2:])
        total = np.maximum(
            (-(-space // strides) - 1) * strides + (np.array(kernel_shape) - 1) * dilations + 1 - space, 0
        )
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        after = total - before
    return Window(kernel_shape, strides, before, after, dilations)


def _conv(x: Tensor, w: np.ndarray, b: Any = None, *, group: int = 1, **window: Any) -> Tensor:
    return convolved(x, _window(x, **{"kernel_shape": w.shape[2:], **window}), w, b)


def _batch_normalization(
    x: Tensor, scale: Any, b: Any, mean: Any, var: Any, *, epsilon: float = 1e-5, momentum: float = 0, **modes: int
) -> Tensor:
    _expect(not modes.get("training_mode") and modes.get("spatial", 1))
    return normalized(x, mean, var, scale, b, epsilon)


def _dropout(x: Tensor, ratio: Any = None, training_mode: Any = None, *, seed: int = 0) -> Tensor:
    _expect(not training_mode)
    return x


def _reduce(total: Any, x: Tensor, axes: Any, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
    return total(x, along(x, axes, bool(keepdims)))


def _scaler(x: Tensor, *, offset: Any = 0.0, scale: Any = 1.0) -> Tensor:
    return x.scaled(1.0, -np.array(offset)).scaled(np.array(scale))


_RULES: dict[str, Callable[..., Tensor]] = {
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Conv": _conv,
    "AveragePool": lambda x, count_include_pad=0, **window: averaged(
        x, _window(x, **window).places(x), bool(count_include_pad)
    ),
    "MaxPool": lambda x, storage_order=0, **window: max_pooled(x, _window(x, **window)),
    "GlobalAveragePool": lambda x: averaged(x, along(x, range(2, len(x.shape)), True)),
    "GlobalMaxPool": lambda x: x.largest(along(x, range(2, len(x.shape)), True)),
    "ReduceMean": partial(_reduce, averaged),
    "ReduceSum": partial(_reduce, summed),
    "BatchNormalization": _batch_normalization,
    "Dropout": _dropout,
    "Scaler": _scaler,
    "Relu": lambda x: x.relu(),
    "LeakyRelu": lambda x, alpha=0.01: x.leaky(alpha),
    "PRelu": lambda x, slope: x.leaky(slope),
    "Clip": lambda x, min=None, max=None: x.clipped(min, max),
    "Sigmoid": lambda x: x.sigmoid(),
    "Tanh": lambda x: x.tanh(),
    "Neg": lambda x: x.scaled(-1.0, steps=0),
    "Add": lambda a, b: arithmetic("add", a, b),
    "Sub": lambda a, b: arithmetic("sub", a, b),
    "Mul": lambda a, b: arithmetic("mul", a, b),
    "Div": lambda a, b: arithmetic("div", a, b),
}
