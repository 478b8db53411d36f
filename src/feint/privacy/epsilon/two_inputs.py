"""Audits any function on two inputs that the user gives as neighbours."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from feint.core.cards import Card, privacy_card
from feint.core.errors import DataError, ModelError, first_line
from feint.privacy.epsilon.distinguisher import distinguish
from feint.privacy.epsilon.terms import Evidence, Terms

_RUNS = 10_000
_ORDERS = {"l1": 1.0, "l2": 2.0, "linf": np.inf}


@dataclass(frozen=True)
class TwoInputs:
    """Calls the mechanism on each input many times, and looks for an event that is far likelier for one."""

    card: ClassVar[Card] = privacy_card(
        "two-inputs",
        "Bounds a mechanism's epsilon from its outputs on two neighbouring inputs",
        "membership inference",
        "scores",
        "Bichsel, Steffen, Bogunovic and Vechev (2021)",
    )

    def run(self, mechanism: Callable[[Any], Any], inputs: tuple[Any, Any], terms: Terms) -> Evidence:
        _check_neighbours(mechanism, *inputs)
        # All in this process: a copy in another would repeat the draws of any generator that the mechanism holds.
        with terms.noise(terms.seeds("runs", 1)[0]):
            outputs = [_output(mechanism, each) for _ in range(terms.runs or _RUNS) for each in inputs]
        note = "The bound holds only if the two inputs are neighbours in the sense of the claim."
        return replace(distinguish(outputs, terms), notes=[note])


def _output(mechanism: Callable[[Any], Any], given: Any) -> Any:
    try:
        # The mechanism may add its noise in place, or return the same buffer each time.
        return deepcopy(mechanism(deepcopy(given)))
    except Exception as error:  # the user's function may raise anything
        raise ModelError(
            f"The mechanism raised {type(error).__name__}: {first_line(error)[:300]}. It must take either input as "
            "its only argument, any number of times."
        ) from error


def _check_neighbours(mechanism: Any, first: Any, second: Any) -> None:
    """Equal inputs would clear any mechanism, and distant ones convict any."""
    try:
        one, other = (np.asarray(each, dtype=np.float64) for each in (first, second))
    except (TypeError, ValueError):
        return
    if np.array_equal(one, other):
        raise DataError("The two inputs are equal, so no mechanism could fail. Give two that differ by one person.")
    while isinstance(mechanism, partial):
        mechanism = mechanism.func
    sensitivity, norm = getattr(mechanism, "sensitivity", None), getattr(mechanism, "norm", None)
    if not isinstance(sensitivity, Real):
        return
    is_stated = isinstance(norm, str) and norm in _ORDERS
    if one.shape != other.shape:
        if is_stated:
            raise DataError(
                f"The inputs have the shapes {one.shape} and {other.shape}, which the output gives away, so they are "
                "not neighbours. Give two of one shape."
            )
        return
    gaps = {name: np.linalg.norm((one - other).ravel(), order) for name, order in _ORDERS.items()}
    over = [name for name, gap in gaps.items() if gap > float(sensitivity) * (1 + 1e-9)]
    # No norm is shorter than linf, and none longer than l1.
    if (norm := norm if is_stated else "linf") in over:
        raise DataError(
            f"The inputs differ by {gaps[norm]:g} in the {norm} norm, which is over the mechanism's sensitivity of "
            f"{sensitivity:g}, so they are not neighbours. Give closer ones."
        )
    if over and not is_stated:
        raise DataError(
            f"The inputs differ by {gaps['l1']:g} in the l1 norm, and the mechanism does not say which norm its "
            f"sensitivity of {sensitivity:g} is in. Give closer ones, or set its `norm` to 'l1', 'l2' or 'linf'."
        )
