import copy
import math
import multiprocessing
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from torch import nn

import feint
from feint.core.errors import FeintError
from feint.core.noise_seed import insecure_seed
from feint.defenses.private import (
    BudgetError,
    Exponential,
    Gaussian,
    Laplace,
    PrivacyBudget,
    PrivateHuberSVM,
    PrivateLogisticRegression,
    PrivateNetwork,
    PrivateSVM,
    objective,
    randomness,
)
from feint.defenses.private.accounting import sampled_noise
from feint.defenses.private.clipping import Clipper
from feint.defenses.private.mechanisms import _sampler
from feint.defenses.private.network_checks import check_layers, rehearse

X = np.random.default_rng(0).uniform(-1, 1, (600, 3))
Y = (X @ [2, -1, 0] + np.random.default_rng(1).normal(0, 0.3, 600) > 0.3).astype(int)
LINEAR = [PrivateSVM, PrivateLogisticRegression, PrivateHuberSVM]


class Hoarder(nn.Module):
    """Keeps the last rows that it saw."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 8), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Linear(8, 2))

    def forward(self, rows):
        self.last = rows
        return self.layers(rows)


def network(**settings):
    return PrivateNetwork(Hoarder, **{"classes": [0, 1], "epochs": 2, "batch": 100, "rate": 0.1} | settings)


MODELS = [
    *(kind(1, (-1, 1), [0, 1]) for kind in LINEAR),
    PrivateSVM(1, (-1, 1), [0, 1], "rbf", projections=15),
    network(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=["svm", "logistic", "huber", "rbf", "network"])


def fitted(model, rows=X, labels=Y, seed=0):
    with insecure_seed(seed):
        return clone(model).fit(rows, labels)


def scores(model):
    return getattr(model, "decision_function", getattr(model, "predict_proba", None))(X)


def with_ones(rows):
    """The rows as the solver has them, for bounds of -1 and 1, and each one's share of the loss."""
    rows = np.column_stack([rows, np.ones(len(rows))])
    return rows, 1 / np.linalg.norm(rows, axis=1)


class Untouchable:
    def __getattr__(self, name):
        raise AssertionError("The data was read.")


@pytest.fixture(params=["secure", "seeded"])
def either_source(request):
    """Secure draws cannot be seeded, so their tests fail by chance once in a billion runs."""
    if request.param == "secure":
        yield
    else:
        with insecure_seed(0):
            yield


def follows(draws, distribution):
    return stats.kstest(np.ravel(draws), distribution.cdf).pvalue > 1e-9


@pytest.mark.usefixtures("either_source")
class TestDistributions:
    def test_laplace(self):
        noisy = Laplace(0.5, 2)(np.full((30, 100), 7))
        assert noisy.shape == (30, 100)
        assert follows(noisy, stats.laplace(7, 4))
        assert isinstance(Laplace(1, 1)(3), float)

    def test_gaussian(self):
        mechanism = Gaussian(1, 1e-5, 2)
        assert follows(mechanism(np.full(3000, 7)), stats.norm(7, mechanism.scale))

    def test_exponential(self):
        mechanism = Exponential(2, 0.5)
        counts = np.bincount([mechanism([0, 0.5]) for _ in range(2500)])
        odds = np.exp([0, 1])
        assert stats.chisquare(counts, 2500 * odds / odds.sum()).pvalue > 1e-9

    def test_own_draws(self):
        assert follows(randomness.uniform(20_000), stats.uniform())
        assert follows(randomness.normal(20_000), stats.norm())


@pytest.mark.parametrize("epsilon", [0.1, 1 / 11, 1, 8])
def test_calibration_is_enough_and_no_more(epsilon):
    assert 0.999 * epsilon < _sampler("laplace", Laplace(epsilon, 3).scale).map(3.0) < epsilon
    ratio = Gaussian(epsilon, 1e-5, 3).scale / 3
    delta = stats.norm.cdf(0.5 / ratio - epsilon * ratio) - math.exp(epsilon) * stats.norm.cdf(
        -0.5 / ratio - epsilon * ratio
    )
    assert 0.999e-5 < delta <= 1e-5


@pytest.mark.parametrize("epsilon", [0, -1, float("nan"), float("inf"), None, "1"])
def test_a_bad_epsilon_is_named(epsilon):
    makers = [lambda: Laplace(epsilon, 1), lambda: Gaussian(epsilon, 1e-5, 1), lambda: Exponential(epsilon, 1)]
    makers += [lambda model=model: clone(model).set_params(epsilon=epsilon).fit(X, Y) for model in MODELS]
    for make in [*makers, lambda: PrivacyBudget(epsilon)]:
        with pytest.raises(FeintError, match=r"epsilon must be (positive|a finite number)"):
            make()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        *((lambda kind=kind: kind(1, classes=[0, 1]).fit(X, Y), "bounds is missing") for kind in LINEAR),
        (lambda: PrivateSVM(1, (-1, 1)).fit(X, Y), "classes is missing"),
        (lambda: network(classes=None).fit(X, Y), "classes is missing"),
        (lambda: PrivateSVM(1, (1, -1), [0, 1]).fit(X, Y), "low is not under high"),
        (lambda: PrivateSVM(1, (0, np.inf), [0, 1]).fit(X, Y), "must be finite"),
        (lambda: PrivateSVM(1, (0, [1, 1]), [0, 1]).fit(X, Y), "X has 3 columns"),
        (lambda: PrivateSVM(1, 5, [0, 1]).fit(X, Y), "must be a pair"),
        (lambda: PrivateSVM(1, (0, 1), [0, 2]).fit(X, Y), "not among classes"),
        (lambda: PrivateSVM(1, (0, 1), 2).fit(X, Y), "two labels or more"),
        (lambda: PrivateSVM(1, (0, 1), [0, 1], gamma=1).fit(X, Y), "gamma is for"),
        (lambda: PrivateSVM(1, (0, 1), [0, 1]).fit(X * np.nan, Y), "blank"),
        (lambda: PrivateSVM(1, (0, 1), [0, 1]).fit([["a"]], [0]), "Encode any text"),
        (lambda: network(delta=0).fit(X, Y), "delta must be above 0"),
        (lambda: Gaussian(1, 0, 1), "delta must be above 0"),
        (lambda: Laplace(1, 0), "sensitivity is 0"),
        (lambda: Laplace(1, 1)([np.nan]), "blank"),
        (lambda: Laplace(1, 1)(0, budget=5), "must be a PrivacyBudget"),
        (lambda: Exponential(1, 1)([]), "a utility for each option"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(FeintError, match=message):
        attempt()


@pytest.mark.parametrize("parts", [3, 10, 11])
def test_equal_parts_fill_a_budget(parts):
    budget = PrivacyBudget(1)
    for _ in range(parts):
        Laplace(1 / parts, 1)(0, budget)
    assert (budget.spent, budget.remaining) == (1, 0)
    with pytest.raises(BudgetError, match="overspend"):
        budget.spend(1e-300)


def test_a_budget_rounds_against_the_spender():
    budget = PrivacyBudget(2, 1e-5)
    budget.spend(1)
    Gaussian(1e-20, 1e-5, 1)(0, budget)
    assert Fraction(budget.spent) > 1 > Fraction(budget.remaining)
    with pytest.raises(BudgetError, match="delta"):
        Gaussian(0.1, 1e-12, 1)(0, budget)
    budget.spend(budget.remaining)


def test_threads_cannot_overspend(monkeypatch):
    budget, after = PrivacyBudget(1), PrivacyBudget._after
    # A pause between working out the new total and storing it.
    monkeypatch.setattr(PrivacyBudget, "_after", lambda *given: (after(*given), time.sleep(0.002))[0])
    with ThreadPoolExecutor(8) as pool:
        spends = [pool.submit(budget.spend, 0.1) for _ in range(16)]
    assert sum(each.exception() is None for each in spends) == 10


@pytest.mark.parametrize("mechanism", [Laplace(1, 1), Gaussian(1, 1e-6, 1), Exponential(1, 1)])
def test_a_mechanism_pays_or_reads_nothing(mechanism):
    mechanism([1, 2], budget := PrivacyBudget(1.5, 1e-5))
    with pytest.raises(BudgetError):
        mechanism(Untouchable(), budget)
    assert (budget.spent, budget.spent_delta) == (1, mechanism.delta)


@every_model
def test_copies_of_a_model_share_its_budget(model):
    budget = PrivacyBudget(2, 1e-5)
    model = clone(model).set_params(budget=budget)
    with pytest.raises(FeintError, match="not among classes"):
        model.fit(X, Y + 1)  # a mistake costs nothing
    saved = pickle.dumps(fitted(model))
    with pytest.raises(BudgetError, match="is a copy"):
        pickle.loads(saved).fit(X, Y)
    copy.deepcopy(model).fit(X, Y)
    assert (budget.spent, budget.spent_delta) == (2, 2 * model.delta)
    with pytest.raises(BudgetError, match="overspend"):
        model.fit(Untouchable(), Untouchable())


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_budget_cannot_be_spent():
    budget = PrivacyBudget(1)

    def spend():
        with pytest.raises(BudgetError, match="is a copy"):
            budget.spend(1)

    child = multiprocessing.get_context("fork").Process(target=spend)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("model", [MODELS[1], MODELS[3]])
def test_skops_saves_a_model_with_its_budget(model):
    model = fitted(clone(model).set_params(budget=PrivacyBudget(3)))
    data = skops.io.dumps(model)
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert np.array_equal(scores(loaded), scores(model))
    assert loaded.budget.remaining == 2


@every_model
def test_only_the_insecure_seed_makes_noise_repeat(model):
    def under_global_seeds():
        np.random.seed(0)  # noqa: NPY002
        torch.manual_seed(0)
        return scores(clone(model).fit(X, Y))

    assert not np.allclose(under_global_seeds(), under_global_seeds())
    assert np.array_equal(scores(fitted(model)), scores(fitted(model)))
    assert not [name for name in model.get_params() if name.endswith(("random_state", "seed"))]


@every_model
def test_a_fitted_model_holds_no_row_and_no_seed(model):
    seed = 0x1234ABCD
    model = fitted(model, seed=seed)
    saved = pickle.dumps(model)
    values = [value.tobytes() for row in X for value in (row[0], row[:2].astype("f4"))]
    words = [b"Generator", b"RandomState", b"opacus", b"_sample\x94", b"activations", b"n_iter", b"last"]
    assert not [each for each in [*values, *words, seed.to_bytes(4, "little")] if each in saved]
    assert model.score(X, Y) > 0.7


@every_model
def test_an_absent_class_is_kept(model):
    assert list(fitted(model, labels=0 * Y).classes_) == [0, 1]


@pytest.mark.parametrize("model", MODELS[:4])
def test_rows_are_clipped_to_the_bounds(model):
    assert np.array_equal(scores(fitted(model, 3 * X)), scores(fitted(model, np.clip(3 * X, -1, 1))))


def test_bounds_go_by_name_and_weights_are_in_the_users_units():
    frame = pd.DataFrame(X * [1, 10, 100] + [0, 50, -900], columns=list("abc"))
    low, high = pd.Series({"c": -1000, "b": 40, "a": -1}), pd.Series({"c": -800, "b": 60, "a": 1})
    model = fitted(PrivateHuberSVM(1, (low, high), ["no", "yes"]), frame, np.array(["no", "yes"])[Y])
    assert model.decision_function(frame) == pytest.approx(scores(fitted(MODELS[2])))


@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        (PrivateLogisticRegression, LogisticRegression(C=1 / 6, fit_intercept=False, tol=1e-9)),
        (PrivateSVM, LinearSVC(C=1 / 6, loss="hinge", fit_intercept=False, max_iter=100_000, random_state=0)),
    ],
)
def test_without_noise_the_weights_are_scikit_learns(kind, peer):
    rows, shares = with_ones(X)
    model = fitted(kind(1e9, (-1, 1), [0, 1], regularization=0.01))
    assert model.weights_ == pytest.approx(clone(peer).fit(rows, Y, shares).coef_, abs=0.01)


def test_the_svms_noise_covers_the_worst_row():
    # Under a strong penalty every row is inside the margin, and relabelling a row of ones moves the weights the most.
    rows, labels, model = np.ones((50, 3)), np.arange(50) % 2, PrivateSVM(1, (-1, 1), [0, 1], regularization=1)
    other = np.r_[1, labels[1:]]
    moved = abs(fitted(model, rows, labels).weights_ - fitted(model, rows, other).weights_).sum()
    assert moved <= (scale := fitted(model, rows, labels).noise_scale_) <= 1.01 * moved
    wide = fitted(model, np.zeros((50, 399)), labels)
    assert wide.noise_scale_ == pytest.approx(10 * scale)
    assert wide.coef_.std() == pytest.approx(math.sqrt(2) * wide.noise_scale_, rel=0.2)


@pytest.mark.parametrize(
    ("kind", "slope", "bend"),
    [
        (PrivateLogisticRegression, lambda margins: -1 / (1 + np.exp(margins)), 1 / 4),
        (PrivateHuberSVM, lambda margins: np.clip(margins - 1.5, -1, 0), 1),
    ],
)
def test_the_tilt_has_chaudhuris_distribution(kind, slope, bend):
    (rows, shares), signs, tilts = with_ones(X[:40]), 2 * Y[:40] - 1, []
    with insecure_seed(0):
        for _ in range(100):
            model = kind(1, (-1, 1), [0, 1], regularization=1e-9).fit(X[:40], Y[:40])
            weights, penalty = model.weights_[0], 40 * model.regularization_
            # At the minimum, the tilt cancels the rest of the gradient.
            tilts.append(-(slope(signs * (rows @ weights)) * signs * shares) @ rows - penalty * weights)
    assert 2 * math.log1p(bend * 2 / penalty) == pytest.approx(0.99 / 2)
    assert model.noise_scale_ == pytest.approx(4 / 0.99)
    lengths = np.linalg.norm(tilts, axis=1)
    assert stats.kstest(lengths, stats.gamma(4, scale=4 / 0.99).cdf).pvalue > 0.01
    assert np.linalg.norm(np.mean(tilts / lengths[:, None], axis=0)) < 0.25


def test_noise_hides_where_the_solver_stopped(monkeypatch):
    asked = []
    monkeypatch.setattr(objective, "minimise", lambda *given: asked.append(given) or np.zeros(400))
    model = fitted(MODELS[1], np.zeros((50, 399)), Y[:50])
    *_, penalty, _, tolerance = asked[0]
    assert follows(model.weights_, stats.laplace(0, 2 * tolerance / penalty * math.sqrt(400) / 0.01))


@pytest.mark.parametrize("kind", LINEAR)
def test_several_classes_split_epsilon_and_are_read_exactly(kind):
    rows, labels = make_blobs(900, centers=[[-3, 0], [3, 0], [0, 4]], random_state=0)
    model = fitted(kind(3, (-6, 6), [0, 1, 2]), rows, labels)
    assert model.noise_scale_ == pytest.approx(fitted(kind(1, (-6, 6), [0, 1]), rows, labels % 2).noise_scale_)
    assert model.score(rows, labels) > 0.9
    assert set(feint.evade(model, rows[:3], feint.Threat(), y=model.predict(rows[:3])).table["status"]) == {"exact"}


def test_the_rbf_kernel_learns_a_ring_and_claims_no_proof():
    rows, labels = make_circles(1500, noise=0.08, factor=0.4, random_state=0)
    model = fitted(PrivateSVM(1, (-1.3, 1.3), [0, 1], "rbf", gamma=2), rows, labels)
    assert model.score(rows, labels) > 0.9
    assert model.projections_.var() == pytest.approx(2 * 2, rel=0.3)
    assert not hasattr(model, "coef_")
    assert not feint.evade(model, rows[labels == 1][:2], feint.Threat(), queries=30).table["lower"].any()


@pytest.mark.parametrize(("share", "steps"), [(1, 2), (1 / 6, 1), (1 / 6, 2)])
def test_sampled_noise_is_enough_for_a_row_replaced_by_its_opposite(share, steps):
    noise = sampled_noise(1.0, 1e-6, share, steps)
    sums, width = np.linspace(-9 * noise, 9 * noise, 1000, retstep=True)
    step = width * ((1 - share) * stats.norm.pdf(sums, 0, noise) + share * stats.norm.pdf(sums, 1, noise))
    chances = step if steps == 1 else np.outer(step, step)
    assert 0.8e-6 < np.maximum(chances - math.e * np.flip(chances), 0).sum() < 1.001e-6


def test_the_first_weights_do_not_give_dropout_away():
    seeds = []
    module = Wired(nn.Linear(3, 2), lambda layer, rows: seeds.append(torch.initial_seed()) or layer(rows))
    steps = fitted(network().set_params(network=module)).steps_
    assert len(set(seeds)) == 1 + steps


def test_dp_sgd_samples_clips_and_adds_the_noise_that_it_accounts_for(monkeypatch):
    sizes, updates, summed = [], [], Clipper.summed

    def counted(self, inputs, targets):
        sizes.append(len(inputs))
        updates.append((self.learning[0], summed(self, inputs, targets)))
        assert torch.cat([each.ravel() for each in updates[-1][1]]).norm() <= 0.2501 * len(inputs)
        return updates[-1][1]

    noise = []
    monkeypatch.setattr(Clipper, "summed", counted)
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: noise.append(updates[-1][0].grad * 100 - updates[-1][1][0]))
    model = fitted(network(clip=0.25).set_params(network=nn.Linear(400, 2)), np.ones((600, 400)), 0 * Y)
    assert len(sizes) == model.steps_ == 12
    assert np.mean(sizes) == pytest.approx(100, abs=8)
    assert np.std(sizes) == pytest.approx(math.sqrt(600 / 6 * 5 / 6), rel=0.5)
    noise = torch.stack(noise).numpy() / (0.25 * sampled_noise(1.0, 1e-6, 1 / 6, 12))
    assert follows(noise, stats.norm())
    # Dividing by a batch's true size would leave a remainder along the gradient.
    along = (noise[:, 0] - noise[:, 1]).sum(axis=1) / math.sqrt(800)
    assert along @ along < stats.chi2(12).ppf(0.999)


def test_empty_batches_and_overflowing_rows_leave_no_mark():
    rows = np.vstack([X[:5], [3e38, -3e38, 1e300]])
    assert np.isfinite(scores(fitted(network(batch=1), rows, Y[:6]))).all()


class Wired(nn.Module):
    def __init__(self, layer, wiring):
        super().__init__()
        self.layer, self.wiring = layer, wiring

    def forward(self, rows):
        return self.wiring(self.layer, rows)


def tied(first, second):
    second.weight = first.weight
    return [first, second]


def two_logits(module, rows):
    return module(rows).flatten(1)[:, :2]


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        (lambda: [nn.Linear(4, 4), nn.LayerNorm(4)], (4,)),
        (lambda: [nn.Linear(4, 4), nn.LayerNorm(4)], (3, 4)),
        (lambda: [Wired(nn.Embedding(3, 4), lambda layer, rows: layer(rows.long()))], (5,)),
        (lambda: [nn.Conv1d(2, 4, 3, padding="same", dilation=2), nn.InstanceNorm1d(4, affine=True)], (2, 6)),
        (
            lambda: [nn.Conv2d(2, 4, 3, 2, 1, groups=2), nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, affine=True)],
            (2, 5, 5),
        ),
        (lambda: [nn.Conv3d(1, 2, 2), nn.InstanceNorm3d(2, affine=True)], (1, 3, 3, 3)),
        (lambda: [nn.Linear(4, 3), nn.ReLU(inplace=True)], (2, 3, 4)),
        (lambda: [Wired(nn.Linear(4, 4), lambda layer, rows: layer(layer(rows).tanh()))], (4,)),
        (lambda: [Wired(nn.Embedding(3, 4, padding_idx=1), lambda layer, rows: layer(rows.long()))], (5,)),
        (lambda: [Wired(nn.Identity(), lambda _, rows: rows.long()), *tied(nn.Embedding(3, 4), nn.Linear(4, 3))], (5,)),
        (lambda: tied(nn.Linear(4, 4), nn.Linear(4, 4)), (4,)),
    ],
)
def test_clipping_a_batch_is_clipping_row_by_row(layers, shape):
    torch.manual_seed(0)
    body, rows, targets = nn.Sequential(*layers(), nn.Tanh(), nn.Flatten()), 3 * torch.rand(6, *shape), torch.arange(6)
    module = nn.Sequential(body, nn.Linear(body(rows).shape[1], 2))
    check_layers(module)
    rehearse(module, two_logits, shape)
    expected = 0
    for row, target in zip(rows, targets % 2, strict=True):
        parts = torch.autograd.grad(nn.functional.cross_entropy(module(row[None])[0], target), module.parameters())
        gradient = torch.cat([part.ravel() for part in parts])
        expected = expected + gradient * min(1, 0.1 / gradient.norm())
    found = torch.cat([part.ravel() for part in Clipper(module, two_logits, 0.1).summed(rows, targets % 2)])
    assert found.numpy() == pytest.approx(expected.numpy(), abs=1e-5)


class Pooling(nn.Module):
    """The gradients of a series' steps nearly cancel, which a length taken from their products gets wrong."""

    def __init__(self):
        super().__init__()
        self.weigh, self.judge = nn.Linear(3, 1), nn.Linear(3, 2)
        nn.init.zeros_(self.weigh.weight)

    def forward(self, series):
        return self.judge((self.weigh(series).softmax(1) * (series - series.mean(1, keepdim=True))).sum(1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("level", [1e3, 1e7, 1e16, 1e19, 1e38, 1e160, math.inf, math.nan])
def test_one_row_moves_the_clipped_sum_by_clip_at_most(level, dtype):
    torch.manual_seed(0)
    clipper, targets = Clipper(Pooling().to(dtype), two_logits, 0.5), torch.arange(4) % 2
    rows = torch.rand(4, 2, 3, dtype=torch.float64)
    rows[0] = level * (1 + 1e-4 * torch.randn(2, 3, dtype=torch.float64))
    whole, rest = (clipper.summed(rows[start:].to(dtype), targets[start:]) for start in (0, 1))
    moved = torch.cat([(one - other).ravel() for one, other in zip(whole, rest, strict=True)]).norm()
    assert moved <= 0.5 + 1e-6
    assert level > 1e7 or math.isnan(level) or moved > 0.499


def test_a_weight_that_only_real_rows_use_outside_its_layer_is_still_clipped():
    module = Wired(nn.Linear(3, 2), lambda layer, x: layer(x * (x < 10)) + (x * (x >= 10)) @ layer.weight.T)
    rows = torch.full((1, 3), 1e4)
    parts = Clipper(module, two_logits, 1).summed(rows, module(rows).argmin(1))
    assert torch.cat([each.ravel() for each in parts]).norm() <= 1 + 1e-9


def counting(layer, rows):
    layer[1].seen += rows.sum()
    return layer[0](rows)


def with_buffer():
    holder = nn.Module()
    holder.register_buffer("seen", torch.zeros(()))
    return nn.ModuleList([nn.Linear(3, 2), holder])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.Sequential(nn.BatchNorm1d(3, affine=False), nn.Linear(3, 2)), "Replace BatchNorm"),
        (lambda: nn.Sequential(nn.InstanceNorm1d(3, track_running_stats=True), nn.Linear(3, 2)), "running_stats"),
        (lambda: nn.Embedding(3, 2, max_norm=1), "max_norm"),
        (lambda: nn.Conv1d(1, 2, 3, padding=1, padding_mode="reflect"), "padding_mode"),
        (lambda: nn.LSTM(3, 2), "cannot train privately"),
        (lambda: nn.Linear(3, 2).half(), "precision"),
        (lambda: Wired(nn.Linear(3, 2), lambda layer, x: layer(x - x.mean(0))), "depends on the others"),
        (lambda: Wired(nn.Linear(3, 2), lambda layer, x: layer(x / x.max().clamp(min=100))), "depends on the others"),
        (lambda: Wired(nn.Linear(3, 2), lambda layer, x: layer(x * x.isfinite().all())), "depends on the others"),
        (lambda: Wired(nn.Linear(3, 2), lambda layer, x: layer(x * len(x))), "depends on the others"),
        (
            lambda: Wired(nn.Linear(3, 2), lambda layer, x: layer(x) + x @ layer.weight.T),
            "only by calling its own layer",
        ),
        (lambda: Wired(nn.Linear(1, 2), lambda layer, x: layer(x.T[..., None]).sum(0)), "first axis"),
        (lambda: Wired(nn.Linear(3, 2), lambda layer, x: layer(x.flip(0)).flip(0)), "in their order"),
        (lambda: Wired(with_buffer(), counting), "stores something"),
    ],
)
def test_networks_that_would_leak_are_refused(build, message):
    budget = PrivacyBudget(1, 1e-5)
    with pytest.raises(FeintError, match=message):
        fitted(network(budget=budget).set_params(network=build))
    assert budget.spent == 0
