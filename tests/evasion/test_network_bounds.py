"""Lower bounds for networks, against exhaustive search, plain versions of the methods, and the attacks."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, MinMaxScaler, OneHotEncoder, StandardScaler
from support import networks
from torch import nn

import feint
from feint import Feature, Threat

METHODS = ["intervals", "zonotopes", "crown", "branch-and-bound"]
ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@given(
    st.integers(0, 10**6),
    st.sampled_from(METHODS),
    st.sampled_from(list(ORDERS)),
    st.sampled_from([nn.ReLU, nn.ReLU, nn.Tanh, nn.Sigmoid, nn.LeakyReLU, nn.ReLU6]),
    st.sampled_from([(6,), (8, 8), (5, 5, 5)]),
    st.integers(2, 4),
)
def test_no_bound_exceeds_an_evasion_on_a_grid(seed, method, norm, activation, hidden, classes):
    module = networks.mlp(2, *hidden, classes, activation=activation, seed=seed)
    X = np.random.default_rng(seed).normal(size=(3, 2)).astype(np.float32)
    y = networks.predict(module, X)
    table = feint.evade(module, X, Threat(norm), y=y, attack=method).table
    for row, own, lower in zip(X, y, table["lower"], strict=True):
        grid = networks.grid_optimum(
            lambda P, own=own: networks.predict(module, P) == own, row, ORDERS[norm], points=151
        )
        assert 0 < lower <= grid


@given(st.integers(0, 10**6), st.sampled_from(METHODS), st.sampled_from(["l0", *ORDERS]), st.booleans())
def test_no_bound_exceeds_another_attacks_evasion(seed, method, norm, budgeted):
    random = np.random.default_rng(seed)
    module, X = networks.mlp(12, 16, 10, 3, seed=seed), random.random((4, 12))
    moves = random.choice(["any", "any", "up", "down", "fixed"], 12)
    features = {j: Feature(move=moves[j], min=-1, max=2, cost=random.uniform(0.3, 3)) for j in range(12)}
    threat, y = Threat(norm, features=features), networks.predict(module, X)
    upper = feint.evade(module, X, threat, y=y, attack="auto-pgd" if norm == "linf" else "fmn").table["upper"]
    threat = threat.replace(budget=upper[0] if budgeted and np.isfinite(upper[0]) else None)
    assert (feint.evade(module, X, threat, y=y, attack=method).table["lower"] <= upper).all()


PREPROCESSING = {
    "scaled": lambda: make_pipeline(SimpleImputer(), StandardScaler()),
    "clipped": lambda: make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(clip=True)),
    "curved": lambda: make_pipeline(SimpleImputer(), FunctionTransformer(np.log1p), StandardScaler()),
    "binned": lambda: make_pipeline(SimpleImputer(), KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform")),
    "mixed": lambda: make_pipeline(SimpleImputer(), PCA(), StandardScaler()),
}


@given(st.integers(0, 10**6), st.sampled_from(list(PREPROCESSING)), st.sampled_from(["l0", *ORDERS]), st.booleans())
def test_bounds_through_a_pipeline_hold_against_every_legal_row(seed, preprocessing, norm, blanks):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(0, 7, (80, 2)), columns=["a", "b"], dtype=float)
    X = X.mask(random.random(X.shape) < 0.1).assign(kind=random.choice(["x", "y", "z"], 80))
    y = (X["a"].fillna(2) - 3) * (X["b"].fillna(5) - 3) + 3 * (X["kind"] == "x") > 1
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), (PREPROCESSING[preprocessing](), ["a", "b"]))
    model = make_pipeline(encode, MLPClassifier(5, solver="lbfgs", max_iter=30, random_state=seed)).fit(X, y)
    counts = Feature(step=1, min=0, max=8, cost=random.uniform(0.2, 2), missing_cost=1.5 if blanks else None)
    threat = Threat(norm, default=counts, features={"kind": Feature(cost=random.uniform(0.2, 3))})
    values = [*range(9), np.nan]
    legal = pd.MultiIndex.from_product([values, values, ["x", "y", "z"]], names=X.columns).to_frame(index=False)
    legal, rows = legal[~model.predict(legal)], X[model.predict(X)][:3]
    table = feint.evade(model, rows, threat, queries=30).table
    for label, (lower, upper) in table[["lower", "upper"]].iterrows():
        same = rows.loc[[label] * len(legal)]
        optimum = threat.cost(same, legal)[threat.allows(same, legal)].min(initial=np.inf)
        assert lower <= optimum * (1 + 1e-9)
        assert upper == pytest.approx(optimum)
        assert lower >= 0.999 * optimum or preprocessing == "curved"


def plain_bound(module, row, radius, method):
    """The margin of class 0 over class 1 in an linf ball, by forward intervals and, if asked, forward zonotopes."""
    layers = [(each.weight.detach().double().numpy(), each.bias.detach().double().numpy()) for each in module[::2]]
    layers[-1] = tuple(part[:1] - part[1:] for part in layers[-1])
    centre, generators, low, high = row, radius * np.eye(len(row)), row - radius, row + radius
    for weights, bias in layers:
        middle, half = weights @ (low + high) / 2 + bias, np.abs(weights) @ (high - low) / 2
        low, high, centre, generators = middle - half, middle + half, weights @ centre + bias, weights @ generators
        if method == "zonotopes":
            spread = np.abs(generators).sum(axis=1)
            low, high = np.maximum(low, centre - spread), np.minimum(high, centre + spread)
        bound, slope = low[0], np.clip(high / (high - low), 0, 1)
        lift = np.where((low < 0) & (high > 0), -slope * low / 2, 0)
        centre, generators = slope * centre + lift, np.hstack([slope[:, None] * generators, np.diag(lift)])
        low, high = np.maximum(low, 0), np.maximum(high, 0)
    return bound


@pytest.mark.parametrize("method", ["intervals", "zonotopes"])
def test_a_method_proves_what_its_plain_version_does(method):
    module, X = networks.mlp(5, 12, 12, 2, seed=3).double(), np.random.default_rng(0).normal(size=(40, 5))
    rows = X[networks.predict(module, X) == 0][:6]
    radii = feint.evade(module, rows, Threat("linf"), positive=0, attack=method).table["lower"]
    assert len(rows) == 6
    for row, radius in zip(rows, radii, strict=True):
        assert plain_bound(module, row, 0.999 * radius, method) > 0 > plain_bound(module, row, 1.02 * radius, method)


@pytest.mark.parametrize("norm", ORDERS)
def test_each_method_is_tighter_than_the_one_before(norm):
    module, X = networks.mlp(8, 20, 20, 3, seed=1), np.random.default_rng(0).normal(size=(12, 8))
    tables = [feint.evade(module, X, Threat(norm), y=networks.predict(module, X), attack=m).table for m in METHODS]
    shares = [(table["lower"] / tables[-1]["upper"]).median() for table in tables]
    assert shares == sorted(set(shares))
    assert shares[-1] > 0.85


@pytest.mark.parametrize("norm", ORDERS)
def test_the_program_closes_the_gap_on_a_small_network(norm):
    module, X = networks.mlp(2, 6, 6, 2, seed=5).double(), np.random.default_rng(0).normal(size=(4, 2))
    y = networks.predict(module, X)
    table = feint.evade(module, X, Threat(norm), y=y, attack="milp").table
    grid = [
        networks.grid_optimum(lambda P, own=own: networks.predict(module, P) == own, row, ORDERS[norm])
        for row, own in zip(X, y, strict=True)
    ]
    assert (table["lower"] > 0.9999 * table["upper"]).all()
    assert (table["upper"] <= grid).all()
    assert (table["lower"] > np.array(grid) - 0.04).all()


def test_the_program_keeps_rules_that_the_bounds_ignore():
    module, X = networks.halfspaces(np.array([[1.0, 0.0]]), np.zeros(1)), pd.DataFrame({"a": [1.0], "b": [1.0]})
    table = feint.evade(nn.Sequential(nn.ReLU(), module), X, Threat(rules=["b <= a"]), threshold=0.5).table
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx([1, 1], rel=1e-4)


def test_a_linear_model_behind_pca_is_bounded_tightly():
    X = np.random.default_rng(0).normal(size=(200, 6)) * np.arange(1, 7)
    model = make_pipeline(StandardScaler(), PCA(4, whiten=True), LogisticRegression()).fit(X, X.sum(axis=1) > 0)
    weights = model.decision_function(np.eye(6)) - model.decision_function(np.zeros((1, 6)))
    rows = X[model.predict(X)][:5]
    table = feint.evade(model, rows, Threat("l2")).table
    for bound in ("lower", "upper"):
        np.testing.assert_allclose(table[bound], model.decision_function(rows) / np.linalg.norm(weights), rtol=1e-4)


def test_rounding_in_the_network_is_allowed_for():
    """In real numbers this sum is always 0.5. In float32 its first two terms swallow it once the input is large."""
    module = nn.Sequential(nn.Linear(1, 2), nn.ReLU(), nn.Linear(2, 1))
    module[0].weight.data, module[0].bias.data = torch.ones(2, 1), torch.tensor([0.5, 0.0])
    module[2].weight.data, module[2].bias.data = torch.tensor([[1.0, -1.0]]), torch.zeros(1)
    assert module(torch.tensor([[2.0**24]])).item() <= 0
    threat = Threat(budget=2.0**24, default=Feature(move="up"))
    for method in [*METHODS, "milp"]:
        assert feint.evade(module, np.ones((1, 1), "f4"), threat, attack=method).table["status"][0] != "impossible"
    assert feint.evade(module, np.ones((1, 1), "f4"), threat.replace(budget=1000)).table["status"][0] == "impossible"


def test_a_network_behind_two_curves_keeps_its_bounds_without_the_program():
    X = np.random.default_rng(0).uniform(1, 9, (80, 2))
    curves = FunctionTransformer(np.sqrt), FunctionTransformer(np.log1p)
    model = make_pipeline(*curves, MLPClassifier((4,), solver="lbfgs", random_state=0)).fit(X, X[:, 0] > 4)

    result = feint.evade(model, np.array([[8.0, 5.0]]), Threat(default=Feature(min=1, max=9)), n_jobs=1)

    assert 0 < result.table["lower"].item() <= result.table["upper"].item() == pytest.approx(4, abs=0.3)
