"""The three basic mechanisms, on OpenDP's exact samplers."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from feint.core.cards import private_card
from feint.core.errors import DataError, FeintError
from feint.core.extras import require
from feint.core.noise_seed import seeded_source
from feint.defenses.private.accounting import MARGIN, gaussian_noise
from feint.defenses.private.budget import PrivacyBudget, check_affordable
from feint.defenses.private.settings import check_finite, positive, read_delta, read_epsilon


@dataclass(frozen=True)
class Laplace:
    """`sensitivity` is the most that one person can move the values, summed over all of them."""

    epsilon: float
    sensitivity: float
    delta: ClassVar[float] = 0.0
    norm: ClassVar[str] = "l1"
    card = private_card("laplace-mechanism", "Adds Laplace noise to numbers.", "Dwork, McSherry, Nissim and Smith 2006")

    def __post_init__(self) -> None:
        _check(self)

    @cached_property
    def scale(self) -> float:
        return MARGIN * self.sensitivity / self.epsilon

    def __call__(self, values: Any, budget: PrivacyBudget | None = None) -> Any:
        return _noisy(self, "laplace", values, budget)


@dataclass(frozen=True)
class Gaussian:
    """`sensitivity` is the most that one person can move the values, as a Euclidean distance."""

    epsilon: float
    delta: float
    sensitivity: float
    norm: ClassVar[str] = "l2"
    card = private_card(
        "gaussian-mechanism", "Adds the least Gaussian noise that gives epsilon and delta.", "Balle and Wang 2018"
    )

    def __post_init__(self) -> None:
        _check(self)
        object.__setattr__(self, "delta", read_delta(self.delta))

    @cached_property
    def scale(self) -> float:
        """The standard deviation."""
        return self.sensitivity * gaussian_noise(self.epsilon, self.delta)

    def __call__(self, values: Any, budget: PrivacyBudget | None = None) -> Any:
        return _noisy(self, "normal", values, budget)


@dataclass(frozen=True)
class Exponential:
    """`sensitivity` is the most that one person can move any one utility."""

    epsilon: float
    sensitivity: float
    delta: ClassVar[float] = 0.0
    norm: ClassVar[str] = "linf"
    card = private_card(
        "exponential-mechanism", "Picks an option, with better odds for a higher utility.", "McSherry and Talwar 2007"
    )

    def __post_init__(self) -> None:
        _check(self)

    @cached_property
    def scale(self) -> float:
        """An option's probability is in proportion to exp(utility / scale)."""
        return MARGIN * 2 * self.sensitivity / self.epsilon

    def __call__(self, values: Any, budget: PrivacyBudget | None = None) -> int:
        check_affordable(budget, self.epsilon)
        if (utilities := _numbers(values)).ndim != 1 or not len(utilities):
            raise DataError(f"Give a list with a utility for each option. These have the shape {utilities.shape}.")
        source = seeded_source()
        sampler = _sampler("gumbel", self.scale)
        if budget is not None:
            budget.spend(self.epsilon)
        if source is None:
            return int(sampler(utilities.tolist()))
        return int((utilities - utilities.max() + source.gumbel(0, self.scale, len(utilities))).argmax())


def _check(mechanism: Any) -> None:
    object.__setattr__(mechanism, "epsilon", read_epsilon(mechanism.epsilon))
    object.__setattr__(mechanism, "sensitivity", positive("sensitivity", mechanism.sensitivity))


def _numbers(values: Any) -> np.ndarray:
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise DataError("A mechanism takes a number or an array of numbers.") from None
    check_finite("the values", numbers)
    # Rounding could move two neighbours further apart than the sensitivity.
    if (large := np.abs(numbers) >= 2**53).any() and any(
        int(given) != int(rounded)
        for given, rounded in zip(np.asarray(values, object)[large], numbers[large], strict=True)
    ):
        raise DataError("The values hold a whole number too large for a float. Subtract a public constant first.")
    return numbers


def _noisy(mechanism: Laplace | Gaussian, noise: str, values: Any, budget: PrivacyBudget | None) -> Any:
    check_affordable(budget, mechanism.epsilon, mechanism.delta)
    numbers, sampler = _numbers(values), _sampler(noise, mechanism.scale)
    if budget is not None:
        budget.spend(mechanism.epsilon, mechanism.delta)
    if (source := seeded_source()) is None:
        return np.array(sampler(numbers.ravel().tolist()), np.float64).reshape(numbers.shape)[()]
    return numbers + getattr(source, noise)(0, mechanism.scale, numbers.shape)


def opendp() -> Any:
    require("opendp", "private", "Differential privacy")
    from opendp import prelude

    prelude.enable_features("contrib")
    return prelude


@lru_cache
def _sampler(noise: str, scale: float) -> Any:
    """It adds the noise in exact arithmetic, so that the last bits of a result say nothing about the input."""
    if not 0 < scale < np.inf:
        raise FeintError(f"sensitivity / epsilon gives noise of the scale {scale}. Change the values' units.")
    dp = opendp()
    vectors = dp.vector_domain(dp.atom_domain(T=float, nan=False))
    if noise == "laplace":
        return dp.m.make_laplace(vectors, dp.l1_distance(T=float), scale)
    if noise == "normal":
        return dp.m.make_gaussian(vectors, dp.l2_distance(T=float), scale)
    # This measure selects Gumbel noise, and so the exponential mechanism. The other selects permute-and-flip.
    return dp.m.make_noisy_max(vectors, dp.linf_distance(T=float), dp.zero_concentrated_divergence(), scale)
