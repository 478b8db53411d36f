"""Papernot's substitute, grown from queries."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.validation import whole_number
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import find_start


@dataclass(frozen=True, kw_only=True)
class Substitute(QueryAttack):
    """Labels a few rows by queries, trains a small network, and doubles the rows along its gradients. Needs decisions.

    Unlike the paper, each row has its own substitute, so that every query is a legal change of that row. Its last
    queries are the substitute's own evasions, at growing depths.

    Attributes:
        rounds: How often the rows are doubled.
    """

    rounds: int = 4

    card: ClassVar[Card] = evasion_card(
        "substitute", "Grows a network from queries, and sends its evasions", "decisions", "Papernot et al. (2017)"
    )

    def __post_init__(self) -> None:
        whole_number("rounds", self.rounds, least=0)

    def search(self, seat: Seat) -> Asking:
        start = (yield from find_start(seat))[0]
        if not (size := float(np.abs(seat.offsets(start)).max(initial=0))):
            return
        seeds = int(np.clip((seat.queries - seat.used - 12) / 2**self.rounds, 4, 40))
        known = seat.offsets(np.vstack([start, seat.lookalikes[: seeds // 2], seat.wild(seeds)])[: seeds - 2]).clip(
            -size, size
        )
        reply = yield np.vstack([seat.row, start, seat.at(known * seat.random.random((len(known), 1)))])
        X, y = seat.offsets(reply.points) / size, reply.evades
        for turn in range(self.rounds):
            # Each new row is a step towards the other side of the substitute's boundary.
            gradients = _gradients(_train(X, y, seat), X)[1]
            steps = np.where(y[:, None], -1, 1) * np.sign(gradients) * 0.2 * 0.7**turn * seat.random.random(X.shape)
            reply = yield seat.at((X + steps) * size)
            X, y = np.vstack([X, seat.offsets(reply.points) / size]), np.append(y, reply.evades)
        network, point = _train(X, y, seat), np.zeros((1, X.shape[1]))
        for _ in range(200):
            logit, gradient = _gradients(network, point)
            if logit[0] > 0 or not gradient.any():
                break
            # The steepest step under the threat's norm.
            free = gradient * (
                np.abs(seat.offsets(seat.project(seat.at((point + np.sign(gradient)) * size))) / size - point) > 1e-9
            )
            step = (
                np.sign(free)
                if seat.norm == "linf"
                else free
                if seat.norm == "l2"
                else free * (np.abs(free) == np.abs(free).max())
            )
            point = point + 0.02 * step / (np.abs(step).max() or 1)
        yield seat.at(np.geomspace(0.8, 4, 12)[:, None] * point * size)


def _train(X: np.ndarray, y: np.ndarray, seat: Seat) -> Any:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    network = MLPClassifier(
        16, "tanh", solver="lbfgs", alpha=0.05, max_iter=40, random_state=int(seat.random.integers(2**31))
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(X, y)


def _gradients(network: Any, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logit of evading, and its gradient."""
    (first, second), (shift, bias) = network.coefs_, network.intercepts_
    hidden = np.tanh(X @ first + shift)
    return (hidden @ second + bias)[:, 0], ((1 - hidden**2) * second[:, 0]) @ first.T
