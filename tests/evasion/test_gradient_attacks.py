"""Attacks by gradients, against closed forms, exhaustive search and models that hide their gradients."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, OneClassSVM
from support import networks
from torch import nn

import feint
from feint import Feature, Threat
from feint.evasion import AutoPgd, Biggio, Pgd

ATTACKS = [card.name for card in feint.catalog() if card.family == "evasion" and "gradients" in card.needs]
DUALS = {"l1": np.inf, "l2": 2, "linf": 1}
PIXELS = Feature(min=0, max=1)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    X, y = torch.tensor(X.reshape(-1, 1, 8, 8) / 16, dtype=torch.float32), torch.tensor(y)
    torch.manual_seed(0)
    module = nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(80):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(X[:1000]), y[:1000]).backward()
        optimizer.step()
    return module, X[1000:1040], y[1000:1040]


@pytest.mark.parametrize("norm", DUALS)
@pytest.mark.parametrize("attack", ATTACKS)
def test_a_linear_model_is_evaded_near_the_closed_form(attack, norm):
    random = np.random.default_rng(0)
    units = 10.0 ** random.uniform(-2, 3, 20)
    weights, X = random.normal(size=(1, 20)) / units, random.normal(size=(30, 20)) * units
    scores = X @ weights[0] + 1
    threat = Threat(norm, features={j: Feature(unit=unit) for j, unit in enumerate(units)})
    result = feint.evade(networks.halfspaces(weights, np.ones(1)), X[scores > 0], threat, attack=attack)
    ratios = result.table["upper"] / (scores[scores > 0] / np.linalg.norm(weights[0] * units, DUALS[norm]))
    assert ratios.between(1 - 1e-9, 1.05).all()


@pytest.mark.parametrize("attack", ["fmn", "carlini-wagner", "l-bfgs", "auto-pgd", "biggio"])
def test_the_nearest_of_several_classes_is_found(attack):
    random = np.random.default_rng(1)
    weights, X = random.normal(size=(5, 8)) * [[1], [5], [0.3], [2], [1]], random.normal(size=(12, 8))
    y = (scores := X @ weights.T).argmax(axis=1)
    with np.errstate(invalid="ignore"):
        exact = np.nanmin(
            (scores.max(axis=1)[:, None] - scores) / np.linalg.norm(weights[y, None] - weights, axis=2), 1
        )
    result = feint.evade(networks.halfspaces(weights, np.zeros(5)), X, Threat("l2"), y=y, attack=attack)
    assert (result.table["upper"] / exact).between(1 - 1e-9, 1.05).all()


@pytest.mark.parametrize("norm", DUALS)
@pytest.mark.parametrize("attack", ATTACKS)
def test_limits_on_columns_are_kept_at_little_loss(attack, norm):
    X, y = make_classification(200, 8, random_state=0)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    features = {0: Feature(move="fixed"), 1: Feature(move="up"), 2: Feature(max_change=0.2), 3: Feature(cost=5)}
    threat, rows = Threat(norm, default=Feature(min=-6, max=6), features=features), X[model.predict(X) == 1][:10]
    result = feint.evade(model, rows, threat, attack=attack)
    assert threat.allows(rows, result.examples).all()
    assert (result.table["upper"] <= 1.05 * feint.evade(model, rows, threat).table["lower"]).all()


@pytest.mark.parametrize(
    "model",
    [
        SVC(gamma=0.5),
        SVC(kernel="poly", degree=3, coef0=1),
        make_pipeline(StandardScaler(), PCA(whiten=True), SVC()),
        make_pipeline(FunctionTransformer(np.arcsinh), SVC()),
        MLPClassifier(8, "tanh", max_iter=300, learning_rate_init=0.02, random_state=0),
        OneClassSVM(gamma=0.3, nu=0.3),
    ],
    ids=["rbf", "poly", "pca", "curved", "tanh", "one-class"],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_smooth_models_against_a_grid(model, classes):
    X, y = make_blobs(150, centers=[[0, 0], [2, 1], [0, 2.5]][:classes], cluster_std=0.7, random_state=0)
    model = copy.deepcopy(model).fit(X, y)
    flagged = -1 if isinstance(model, OneClassSVM) else 1
    rows = X[model.predict(X) == flagged][:3]
    result = feint.evade(model, rows, Threat("l2"), positive=flagged, attack="fmn")
    grid = [networks.grid_optimum(lambda P: model.predict(P) == flagged, row, 2, points=121) for row in rows]
    assert (result.table["upper"] <= 1.02 * np.array(grid)).all()
    assert (result.table["queries"] == 0).all()


@pytest.mark.parametrize("goal", [{"positive": 2, "threshold": 0.1}, {"benign": 0}, {"benign": 0, "threshold": 0.2}])
def test_goals_among_several_classes(goal):
    X, y = make_blobs(150, centers=[[0, 0], [2, 1], [0, 2.5]], cluster_std=0.7, random_state=0)
    model = MLPClassifier(8, max_iter=200, learning_rate_init=0.02, random_state=0).fit(X, y)

    def flagged(points):
        shares = model.predict_proba(points)
        if "threshold" not in goal:
            return shares.argmax(axis=1) != 0
        return (shares[:, 2] if "positive" in goal else 1 - shares[:, 0]) >= goal["threshold"]

    rows = X[y == 2][:3]
    table, grid = (
        feint.evade(model, rows, Threat("l2"), **goal).table,
        [networks.grid_optimum(flagged, r, 2) for r in rows],
    )
    assert (table["upper"] <= 1.03 * np.array(grid)).all()
    assert (table["lower"] > 0.6 * table["upper"]).all()


def test_steps_and_categories_are_repaired_to_near_the_optimum():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 12, (400, 4)), columns=list("abcd")).assign(
        flag=random.integers(0, 2, 400), size=random.random(400), kind=random.choice(["x", "y", "z"], 400)
    )
    y = X["a"] - X["b"] + X["c"] / 2 + 9 * X["flag"] + 4 * X["size"] + 5 * (X["kind"] == "x") > 11
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    model = make_pipeline(encode, LogisticRegression(C=10)).fit(X, y)
    rows, threat = X[model.predict(X)][:20], Threat.infer(X)
    result, optimum = feint.evade(model, rows, threat, attack="fmn"), feint.evade(model, rows, threat).table["lower"]
    assert (result.examples.dtypes == X.dtypes).all()
    assert threat.allows(rows, result.examples).all()
    assert (result.table["upper"] / optimum).mean() < 1.05


def test_the_density_leads_out_of_a_flat_region():
    """Straight down the score lies emptiness, which this machine flags. The benign rows are the other way."""
    benign = np.random.default_rng(0).normal([-4, 0], 0.3, (30, 2))
    malicious = np.random.default_rng(1).normal(0, 0.5, (120, 2)) * [1, 6]
    model = SVC(gamma=1).fit(np.vstack([benign, malicious]), [0] * 30 + [1] * 120)
    row, threat = np.array([[1.0, 0.0]]), Threat("l2", budget=5)
    assert not feint.evade(model, row, threat, attack=Biggio(mimicry=0), reference=benign).found.any()
    assert feint.evade(model, row, threat, attack=Biggio(), reference=benign).examples[0, 0] < -2


def test_auto_pgd_leaves_only_rows_that_are_proved_safe(digits):
    module, X, y = digits
    threat = Threat("linf", 0.06, default=PIXELS)
    safe = feint.evade(module, X, threat, y=y).table["status"] == "impossible"
    assert 5 < safe.sum() < 35
    for attack in (AutoPgd(), AutoPgd(loss="dlr", screen=False, restarts=1)):
        assert (feint.evade(module, X, threat, y=y, attack=attack).found == ~safe).all()
    assert feint.evade(module, X, threat, y=y, attack=Pgd(steps=1, size=0.1)).found.sum() < (~safe).sum()


def test_images_come_back_as_they_came_and_the_module_is_left_alone(digits):
    inner, X, y = digits
    module = nn.Sequential(nn.BatchNorm2d(1), nn.Dropout(), copy.deepcopy(inner)).train()
    module.zero_grad()
    state, random = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    with torch.no_grad():
        result = feint.evade(module, X, Threat("l2", default=PIXELS), y=y)
    assert all(each.training for each in module.modules())
    assert all(torch.equal(state[key], value) for key, value in module.state_dict().items())
    assert all(each.grad is None for each in module.parameters())
    assert torch.equal(random, torch.get_rng_state())
    assert (result.examples.shape, result.examples.dtype) == (X.shape, X.dtype)
    assert (module.eval()(result.examples).argmax(1) != y).all()
    assert result.examples.min() >= 0


def test_whole_pixels_stay_whole(digits):
    class Bytes(nn.Module):
        def forward(self, x):
            x /= 255
            return inner(x)

    inner, X, y = digits
    module, rows = Bytes(), (X * 255).round().to(torch.uint8).numpy()
    module.inner = inner
    result = feint.evade(module, rows, Threat("linf", 15), y=y.numpy())
    assert result.examples.dtype == np.uint8
    assert set(result.table["status"]) <= {"missed", "bounded", "exact", "impossible"}
    assert np.abs(result.examples.astype(int) - rows[result.found]).max() == 15


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    ("before", "after", "warned"),
    [
        (lambda x: x.detach().abs(), lambda z: z, "queries beat gradients"),
        (lambda x: 2 * x.detach().abs() - x, lambda z: z, "queries beat gradients"),
        (lambda x: x.detach(), lambda z: z, "not those of its layers"),
        (lambda x: torch.round(x * 255) / 255, lambda z: z, "calls round"),
        (lambda x: x, lambda z: (z * 1000).softmax(1), None),
    ],
    ids=["cut", "misleading", "detached", "rounded", "saturated"],
)
def test_masked_gradients_give_no_false_comfort(digits, before, after, warned):
    module, X, y = digits
    threat = Threat("linf", 0.1, default=PIXELS)
    masked = nn.Sequential(Applying(before), module, Applying(after))
    result = feint.evade(masked, X, threat, y=y)
    assert result.found.sum() >= feint.evade(module, X, threat, y=y).found.sum() - 2
    assert [warned in note for note in result.notes if "masking" in note] == [True] * bool(warned)


def test_a_randomized_model_is_evaded_steadily_and_repeatably():
    weights = np.random.default_rng(0).normal(size=(1, 30))
    model = nn.Sequential(
        Applying(lambda x: x * (1 + torch.randn_like(x) / 2) + torch.randn_like(x) / 10),
        networks.halfspaces(weights, np.full(1, 8.0)),
    )
    first, second = (feint.evade(model, np.zeros((4, 30)), Threat("l2"), attack="fmn") for _ in range(2))
    assert first.found.all()
    assert (first.table["upper"] < 2 * 8 / np.linalg.norm(weights)).all()
    assert (model(torch.tensor(first.examples).repeat(100, 1)) < 0).double().mean() > 0.85
    assert any("replays" in note for note in first.notes)
    np.testing.assert_array_equal(first.examples, second.examples)


@pytest.mark.parametrize("head", [nn.Sigmoid(), nn.Sequential(nn.Sigmoid(), Applying(torch.squeeze))])
def test_a_module_that_ends_in_a_sigmoid_decides_at_a_half(head):
    model = nn.Sequential(networks.halfspaces(np.array([[3.0, 4.0]]), np.zeros(1)), head)
    table = feint.evade(model, np.array([[3.0, 4.0], [-1, -1]]), Threat("l2")).table
    assert table["status"][1] == "missed"
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx([5, 5], rel=1e-3)
    assert feint.evade(model, np.array([[3.0, 4.0]]), Threat("l2"), threshold=1 / (1 + np.e**5)).table["upper"][
        0
    ] == pytest.approx(6, rel=1e-3)


def test_trees_have_no_gradients(mail):
    with pytest.raises(feint.UnsupportedError, match="a tree ensemble has none"):
        feint.evade(mail[2], mail[0], Threat(), attack="pgd")


def test_a_module_that_fails_during_an_attack_is_the_models_error():
    failed = []

    def fragile(x):
        failed.extend([True] * bool(x.min() < 0))
        assert not failed, "out of memory"
        return x

    model = nn.Sequential(Applying(fragile), networks.halfspaces(np.ones((1, 2)), np.ones(1)))
    with pytest.raises(feint.ModelError, match="out of memory"):
        feint.evade(model, np.ones((1, 2)), Threat("l2"), attack="fmn")
