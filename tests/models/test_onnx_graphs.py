"""An ONNX graph is read whole or not at all, and its scores must agree with its labels."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import networks

import feint

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(100, 2)).astype(np.float32)
y = (X[:, 0] > 0).astype(int)
ROWS = np.array([[1, 0], [2, 1]], dtype=np.float32)
MODELS = {
    "tree": DecisionTreeClassifier(max_depth=2),
    "network": MLPClassifier((3,), learning_rate_init=0.1, max_iter=30, random_state=0),
}


def exported(model):
    options = {"zipmap": False} if not isinstance(model, LinearSVC) else None
    return to_onnx(model.fit(X, y), X[:1], options=options, target_opset=17)


def extended(proto, nodes, outputs, **constants):
    """`outputs` replace the graph's by place, or come after them."""
    proto.graph.node.extend(nodes)
    proto.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    if not any(each.domain == "" for each in proto.opset_import):
        proto.opset_import.append(helper.make_opsetid("", 17))
    for each in proto.opset_import:
        each.version = 17 if each.domain == "" else each.version
    for place, (name, kind, shape) in outputs.items():
        output = proto.graph.output[place] if place < len(proto.graph.output) else proto.graph.output.add()
        output.CopyFrom(helper.make_tensor_value_info(name, kind, shape))
    return proto


def attack(model, rows=ROWS, **settings):
    return feint.evade(model, rows, feint.Threat(), queries=200, reference=X[y == 0][:9], n_jobs=1, **settings)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("factor", [1, 0.999])
def test_scores_may_be_multiplied_only_by_one(kind, factor):
    scaling = [helper.make_node("Mul", ["probabilities", "factor"], ["scaled"])]
    outputs = {1: ("scaled", TensorProto.FLOAT, [None, 2])}
    result = attack(extended(exported(MODELS[kind]), scaling, outputs, factor=np.float32([factor])), threshold=0.5)
    assert result.found.all()
    assert result.table["lower"].any() == (factor == 1)


@pytest.mark.parametrize("kind", MODELS)
def test_a_node_beside_the_model_is_named(kind):
    alarm = [helper.make_node("Greater", ["probabilities", "cut"], ["alarm"])]
    proto = extended(exported(MODELS[kind]), alarm, {2: ("alarm", TensorProto.BOOL, [None, 2])}, cut=np.float32([0.9]))
    result = attack(proto)
    assert "Greater operator" in result.notes[0]
    assert not result.table["lower"].any()


def test_a_label_after_the_scores_decides():
    proto = networks.onnx_model([("MatMul", ["x", "w"], {})], [None, 2], 1, w=[[1.0], [0.0]])
    label = [helper.make_node("Greater", ["0", "cut"], ["alarm"])]
    result = attack(extended(proto, label, {1: ("alarm", TensorProto.BOOL, [None, 1])}, cut=np.float32([0.75])))
    np.testing.assert_allclose(result.table["upper"], [0.25, 1.25], rtol=0.01)
    assert not result.table["lower"].any()


def test_an_operator_of_another_domain_is_not_read_by_its_name():
    nodes = [("MatMul", ["x", "w"], {}), ("Relu", [0], {"domain": "own"}), ("Sub", [1, "b"], {})]
    proto = networks.onnx_model(nodes, [None, 2], 1, w=[[1.0], [0.0]], b=[0.5])
    body = [helper.make_node("Relu", ["a"], ["b"])]
    proto.functions.append(helper.make_function("own", "Relu", ["a"], ["b"], body, list(proto.opset_import)))
    proto.opset_import.append(helper.make_opsetid("own", 1))
    result = attack(proto)
    assert "Relu operator, which is not ONNX's own" in result.notes[0]
    assert not result.table["lower"].any()


def test_a_session_with_its_own_run_is_not_read():
    class Filtered(onnxruntime.InferenceSession):
        pass

    result = attack(Filtered(exported(MODELS["tree"]).SerializeToString()))
    assert "subclass of InferenceSession" in result.notes[0]
    assert result.found.all()


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC()], ids=["SVC", "LinearSVC"])
@pytest.mark.parametrize("threshold", [None, -0.5, 1.2])
def test_a_converted_margin_costs_what_its_source_does(model, threshold):
    result = attack(exported(model), threshold=threshold)
    cheapest = (model.decision_function(ROWS) - (threshold or 0)) / model.coef_[0, 0]
    np.testing.assert_allclose(result.table["upper"], cheapest, rtol=0.01)


def test_scores_that_run_against_the_labels_take_no_threshold():
    swap = [helper.make_node("Gather", ["probabilities", "order"], ["swapped"], axis=1)]
    outputs = {1: ("swapped", TensorProto.FLOAT, [None, 2])}
    proto = extended(exported(model := LogisticRegression()), swap, outputs, order=np.array([1, 0]))
    for rows in (ROWS, X):
        with pytest.raises(feint.FeintError, match="run against its labels"):
            attack(proto, rows, threshold=0.5)
    with pytest.raises(feint.FeintError, match="run against its labels"):
        feint.audit(proto, X, y, feint.Threat(budget=1), fpr=0.1)
    cheapest = model.decision_function(ROWS) / model.coef_[0, 0]
    np.testing.assert_allclose(attack(proto).table["upper"], cheapest, rtol=0.05)


def test_a_graph_of_labels_takes_no_threshold():
    nodes = [("MatMul", ["x", "w"], {}), ("Greater", [0, "b"], {}), ("Cast", [1], {"to": TensorProto.FLOAT})]
    with pytest.raises(feint.FeintError, match="look like labels"):
        attack(networks.onnx_model(nodes, [None, 2], 1, w=[[1.0], [0.0]], b=[0.0]), X, threshold=0.2)
