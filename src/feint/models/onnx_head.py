"""How an ONNX model ends: the softmax or sigmoid on its logits, and the labels that a converter adds."""

from typing import Any, NamedTuple

from onnx import TensorProto, numpy_helper

from feint.models.onnx_runtime import attributes

_HEADS = {"Softmax": "softmax", "LogSoftmax": "log_softmax", "Sigmoid": "sigmoid"}
_RESHAPING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_LABEL_TYPES = (TensorProto.INT64, TensorProto.INT32, TensorProto.STRING, TensorProto.FLOAT, TensorProto.DOUBLE)


class Head(NamedTuple):
    logits: str  # the value's name in the graph
    function: str | None
    decides: bool  # whether the class is the one that scores highest, or that a tree ensemble gives
    values: frozenset[str]  # those that are accounted for, from the logits to the outputs


def find_head(graph: Any, scores: int, label: int | None, classes: list[Any], columns: int) -> Head:
    """`scores` and `label` are places among the outputs."""
    walk = _Walk(graph, classes)
    source = walk.source(graph.output[scores].name)
    decides = label is None or walk.follows_scores(graph.output[label].name, source)
    last = walk.made_by(source, *_HEADS)
    # A converter gives two classes the probabilities 1 - p and p.
    pair = walk.made_by(source, "Concat")
    if pair and len(pair.input) == 2 and (rest := walk.made_by(pair.input[0], "Sub")):
        is_pair = walk.is_one(rest.input[0]) and rest.input[1] == pair.input[1] and attributes(pair)["axis"] in (1, -1)
        last, columns = walk.made_by(pair.input[1], "Sigmoid") if is_pair else None, 1
        walk.values |= {*pair.input, *rest.input}
    if last is None or attributes(last).get("axis", 1) not in (1, -1) or (last.op_type == "Sigmoid") != (columns == 1):
        return Head(source, None, decides, frozenset(walk.values))
    return Head(last.input[0], _HEADS[last.op_type], decides, frozenset(walk.values))


class _Walk:
    """Goes back from an output, through the nodes that leave its values as they are."""

    def __init__(self, graph: Any, classes: list[Any]) -> None:
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants = {each.name: each for each in graph.initializer}
        self.classes, self.values = classes, set[str]()
        self.has_doubles = any(each.type.tensor_type.elem_type == TensorProto.DOUBLE for each in graph.input)

    def made_by(self, name: str, *operators: str) -> Any:
        node = self.makers.get(name)
        return node if node is not None and node.op_type in operators else None

    def source(self, name: str, is_label: bool = False) -> str:
        self.values.add(name)
        node = self.makers.get(name)
        return self.source(node.input[0], is_label) if node is not None and self._keeps(node, is_label) else name

    def follows_scores(self, label: str, scores: str) -> bool:
        label = self.source(label, is_label=True)
        if trees := self.made_by(label, "TreeEnsembleClassifier"):
            return list(trees.output) == [label, scores] and labels_of(trees) == self.classes
        listed = list(range(len(self.classes)))
        if (lookup := self.made_by(label, "ArrayFeatureExtractor")) and lookup.input[0] in self.constants:
            listed = numpy_helper.to_array(self.constants[lookup.input[0]]).tolist()
            label = self.source(lookup.input[1], is_label=True)
        if not (chooser := self.made_by(label, "ArgMax")) or listed != self.classes:
            return False
        settings = attributes(chooser)
        takes_first_highest = settings.get("axis", 0) in (1, -1) and not settings.get("select_last_index")
        return takes_first_highest and self.source(chooser.input[0]) == scores

    def is_one(self, name: str) -> bool:
        return name in self.constants and bool((numpy_helper.to_array(self.constants[name]) == 1).all())

    def _keeps(self, node: Any, is_label: bool) -> bool:
        if node.op_type == "Cast":
            to = attributes(node)["to"]
            if is_label:
                return to in _LABEL_TYPES or (to == TensorProto.BOOL and self.classes == [0, 1])
            # A tree classifier's scores are float32 whatever its input.
            is_float = not self.has_doubles or self.made_by(node.input[0], "TreeEnsembleClassifier")
            return to == TensorProto.DOUBLE or (to == TensorProto.FLOAT and bool(is_float))
        if node.op_type == "ZipMap":
            return labels_of(node) == self.classes
        if node.op_type == "Mul":  # LightGBM's converter multiplies by a single 1
            return self.is_one(node.input[1]) and set(self.constants[node.input[1]].dims) <= {1}
        return node.op_type in _RESHAPING


def labels_of(node: Any) -> list[Any]:
    return next((value for key, value in attributes(node).items() if key.startswith("classlabels_")), [])
