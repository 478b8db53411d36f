"""Reading PyTorch modules and ONNX graphs as networks, and refusing what cannot be read."""

import numpy as np
import pandas as pd
import pytest
import torch
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import networks
from torch import nn
from torch.nn import functional

import feint
from feint import Threat

IMAGES = np.random.default_rng(0).random((4, 2, 6, 6)).astype(np.float32)


class Custom(nn.Module):
    """Two channels in, and whatever a function makes of the first convolution out to three classes."""

    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.function, self.conv, self.out = function, nn.Conv2d(2, 4, 3, padding=1), nn.LazyLinear(3)
        self.eval()(torch.tensor(IMAGES))

    def forward(self, x):
        h = self.function(self.conv((x - 0.5) / 0.25))
        return self.out(h.reshape(h.size(0), -1))


def normalization():
    layer = nn.BatchNorm2d(4)
    for each in (layer.running_mean, layer.running_var, layer.weight.data, layer.bias.data):
        each.uniform_(0.5, 2)
    return layer


def residual(h):
    out = functional.relu(h)
    out = out * 2
    out += h
    return out


def bracket(model, X=IMAGES):
    """A proof needs the reading to match the model on the rows and about them, so a bound above 0 shows that it did."""
    table = pd.concat(feint.evade(model, X, Threat("linf"), positive=k, attack="crown").table for k in range(3))
    return (table["lower"] / table["upper"]).dropna().to_numpy()


LAYERS = {
    "strided": lambda: nn.Sequential(nn.ReLU(inplace=True), nn.Conv2d(4, 6, (3, 2), 2, (1, 0), groups=2), nn.ReLU()),
    "same": lambda: nn.Sequential(nn.ReLU(), nn.Conv2d(4, 2, 3, padding="same", dilation=2, bias=False)),
    "reflected": lambda: nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"),
    "one axis": lambda: nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 5, 3), nn.Tanh()),
    "normalized": lambda: nn.Sequential(normalization(), nn.ReLU(), nn.Dropout2d()),
    "max": lambda: nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.LeakyReLU(0.2)),
    "average": lambda: nn.Sequential(nn.PReLU(4), nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.ZeroPad2d(1)),
    "adaptive": lambda: nn.Sequential(nn.Hardtanh(-0.3, 0.4), nn.AdaptiveAvgPool2d(2)),
    "cast": lambda: lambda h: (h * torch.tensor(2.0).to(h)).float().relu().view_as(h),
    "residual": lambda: residual,
    "moved": lambda: lambda h: torch.cat([h[:, :2].relu(), 1 - h.permute(0, 1, 3, 2).chunk(2, 1)[1]], 1).mean(dim=(2,)),
}


@pytest.mark.parametrize("layers", LAYERS)
def test_torch_layers_are_read(layers):
    torch.manual_seed(1)
    shares = bracket(Custom(LAYERS[layers]()))
    assert len(shares)
    assert ((shares > 0.3) & (shares <= 1)).all()


@torch.jit.script
def quiet_branch(h):
    return (h - 1000).relu()


def overwriting(h):
    h.view(-1).relu_()
    return h


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize(
    ("function", "named"),
    [
        (nn.GELU(), "the layer GELU"),
        (nn.GroupNorm(2, 4), "the layer GroupNorm"),
        (lambda h: h * h, "calls mul"),
        (lambda h: h if h.max() < 50 else -h, "calls max"),
        (lambda h: h + (h.flatten().tolist()[0] > 50), "calls tolist"),
        (lambda h: functional.pad(h, (1, 1), value=1.0), "calls pad"),
        (lambda h: h.half().float(), "calls half"),
        (overwriting, "layer Custom"),
        (lambda h: h + h.new_tensor(h.data).relu(), "calls data"),
        (lambda h: h + quiet_branch(h), "from TorchScript"),
    ],
)
def test_an_unsupported_layer_is_named_and_still_attacked(function, named):
    module = Custom(function)
    result = feint.evade(module, IMAGES, Threat("l2"), y=networks.predict(module, IMAGES))
    assert named in result.notes[0]
    assert result.found.all()
    assert not result.table["lower"].any()
    with pytest.raises(feint.UnsupportedError, match=named):
        feint.evade(module, IMAGES, Threat("l2"), y=networks.predict(module, IMAGES), attack="crown")


def test_a_network_too_large_to_bound_is_still_attacked():
    module = nn.Sequential(nn.Conv2d(3, 64, 7), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 2))
    X = torch.rand(1, 3, 64, 64)
    result = feint.evade(module, X, Threat("linf", 0.0), y=networks.predict(module, X), queries=0)
    assert "more than Feint can bound" in result.notes[0]


@pytest.mark.parametrize("batch", [None, 1, 3])
@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
def test_an_onnx_network_gets_the_bounds_of_its_source(batch, activation):
    module = networks.mlp(4, 8, 8, 3, activation={"Relu": nn.ReLU, "Tanh": nn.Tanh}[activation])
    X = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
    ours, theirs = (
        feint.evade(model, X, Threat("l2"), y=networks.predict(module, X), attack="crown").table[["lower", "upper"]]
        for model in (networks.onnx_mlp(module, batch, activation), module)
    )
    np.testing.assert_allclose(ours, theirs, rtol=0.02)


def test_onnx_convolutions_and_moves_are_read():
    random = np.random.default_rng(0)
    nodes = [
        ("Conv", ["x", "kernels", "bias"], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
        ("BatchNormalization", [0, "gain", "bias", "bias", "gain"], {}),
        ("Clip", [1, "low", ""], {}),
        ("MaxPool", [2], {"kernel_shape": [2, 2], "pads": [0, 0, 1, 1]}),
        ("AveragePool", [2], {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1]}),
        ("Sub", [3, 4], {}),
        ("Transpose", [5], {"perm": [0, 2, 3, 1]}),
        ("Shape", [6], {}),
        ("Slice", [7, "zero", "one"], {}),
        ("Concat", [8, "rest"], {"axis": 0}),
        ("Reshape", [6, 9], {}),
        ("MatMul", [10, "weights"], {}),
        ("Softmax", [11], {}),
    ]
    constants = {"kernels": random.normal(size=(3, 2, 3, 3)), "weights": random.normal(size=(27, 3)), "low": -0.5}
    constants |= {"bias": random.normal(size=3), "gain": random.uniform(1, 2, 3), "zero": [0], "one": [1], "rest": [-1]}
    shares = bracket(networks.onnx_model(nodes, [None, 2, 6, 6], 3, **constants))
    assert len(shares)
    assert ((shares > 0.2) & (shares <= 1)).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("labels", [["ham", "spam"], ["dos", "normal", "spam"]])
def test_a_converted_pipeline_keeps_its_labels(labels):
    X = np.random.default_rng(0).normal(size=(90, 3)).astype(np.float32)
    y = np.array(labels)[np.digitize(X[:, 0], [-0.4, 0.4][-len(labels) + 1 :])]
    model = make_pipeline(StandardScaler(), MLPClassifier(6, solver="lbfgs", max_iter=20, random_state=0)).fit(X, y)
    ours, theirs = (
        feint.evade(each, X[y == "spam"][:5], Threat("l2"), positive="spam", attack="crown").table[["lower", "upper"]]
        for each in (to_onnx(model, X[:1]), model)
    )
    np.testing.assert_allclose(ours, theirs, rtol=0.02)


def test_an_unsupported_onnx_operator_is_named():
    module, X = networks.mlp(4, 8, 2, activation=nn.Softplus), np.ones((1, 4), "f4")
    result = feint.evade(networks.onnx_mlp(module, None, "Softplus"), X, Threat(), y=networks.predict(module, X))
    assert "Softplus operator" in result.notes[0]
    assert result.found.all()


class Ending(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = networks.halfspaces(np.array([[3.0, 4.0]]), np.zeros(1)).float(), function

    def forward(self, x):
        return self.function(self.layer(x))


ROW = np.array([[0.6, 0.8]], dtype=np.float32)


@pytest.mark.parametrize(
    "model",
    [
        Ending(lambda z: z.sigmoid().float().cpu()),
        Ending(lambda z: (z > 0).long()),
        torch.jit.script(nn.Sequential(Ending(None).layer, nn.Sigmoid())),
        networks.onnx_model(
            [("MatMul", ["x", "w"], {}), ("Sigmoid", [0], {}), ("Cast", [1], {"to": 1})], [None, 2], 1, w=[[3.0], [4.0]]
        ),
    ],
    ids=["cast", "decisions", "scripted", "onnx"],
)
def test_an_output_that_is_no_logit_is_not_taken_for_one(model):
    with torch.inference_mode():
        assert feint.evade(model, ROW, Threat("l2")).table["upper"][0] == pytest.approx(1, rel=0.05)


def test_a_score_made_from_a_sigmoid_needs_a_threshold():
    model = Ending(lambda z: z.sigmoid().clamp(1e-6, 1 - 1e-6))
    with pytest.raises(feint.FeintError, match="may not be a logit"):
        feint.evade(model, ROW, Threat("l2"))
    assert feint.evade(model, ROW, Threat("l2"), threshold=0.5).table["upper"][0] == pytest.approx(1, rel=1e-3)


def test_a_module_of_tokens_is_attacked_by_queries():
    module = nn.Sequential(nn.Embedding.from_pretrained(torch.arange(5.0)[:, None] - 2.5), nn.Flatten())
    result = feint.evade(module, np.array([[4]]), Threat(default=feint.Feature(min=0, max=4)))
    assert result.examples.tolist() == [[2]]


def test_a_modules_own_change_of_mode_is_undone():
    class Merging(nn.Linear):
        def train(self, mode=True):
            self.weight.data += self.training - mode
            return super().train(mode)

    module = Merging(2, 1)
    before = module.weight.data.fill_(2).clone()
    feint.evade(module, ROW, Threat("l2"), attack="fmn")
    assert torch.equal(module.weight, before)


def test_an_onnx_label_that_is_not_the_largest_score_gets_no_proof():
    nodes = [("MatMul", ["x", "w"], {}), ("Softmax", [0], {}), ("Sub", [1, "prior"], {}), ("ArgMax", [2], {"axis": 1})]
    model = networks.onnx_model([*nodes, ("Identity", [1], {})], [None, 2], 2, w=[[0, 3.0], [0, 4.0]], prior=[0, 0.02])
    model.graph.output.insert(0, helper.make_tensor_value_info("3", TensorProto.INT64, [None, 1]))
    result = feint.evade(model, ROW, Threat("l2"))
    assert "not simply the class" in result.notes[0]
    assert result.table["lower"][0] == 0
