"""The learners' rounds, compiled. One round and a million go through the same code.

All are exponential weights: an expert's weight is in proportion to `prior * exp(rate * score)`, and its score falls
by its loss. Scores are the state, so a weight that rounds to 0 can come back. While the rate never rises,

    (total mix loss) - (an expert's total loss) <= ln(1 / its prior) / (the last rate),

where a round's mix loss is `-ln(sum(weights * exp(-rate * losses))) / rate`. Each bound adds `slack`, the most by
which the learner's loss can have passed its mix loss.

Each kernel writes a line of `trace` for each round: the round's loss, the rival's total loss, and the bound on regret.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from feint.core.compiling import cached_njit

F = TypeVar("F", bound=Callable[..., Any])

STATE = np.dtype([(name, np.float64) for name in ("rate", "rounds", "slack", "scale")])
"""`scale` is the sum, or for the majority the largest batch, that sets the next rate."""

_NEGLIGIBLE = -600.0  # lower exponents lead to subnormal numbers, which are slow

# No kernel makes an array, and without reference counting they compile and run faster.
_SETTINGS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": {"nnan", "nsz"}}


def _compiled(function: F) -> F:
    return cached_njit(function, nogil=True, **_SETTINGS)


def _inner(function: F) -> F:
    return cast(F, njit(no_cpython_wrapper=True, **_SETTINGS)(function))


@_inner
def _reweigh(weights: np.ndarray, scores: np.ndarray, prior: np.ndarray, rate: float) -> None:
    top, total = scores[0], 0.0
    for i in range(len(scores)):
        top = max(top, scores[i])
    for i in range(len(scores)):
        weights[i] = prior[i] * math.exp(max(rate * (scores[i] - top), _NEGLIGIBLE))
        total += weights[i]
    for i in range(len(scores)):
        weights[i] *= 1 / total


@_inner
def _advance_rivals(rivals: np.ndarray, losses: np.ndarray) -> int:
    """`rivals[k, i]` is the least loss of a sequence that ends on expert i after at most k switches.

    Returns the expert on which the best of all ends.
    """
    for k in range(len(rivals) - 1, -1, -1):
        switched = math.inf
        if k:
            for i in range(len(losses)):
                switched = min(switched, rivals[k - 1, i])
        for i in range(len(losses)):
            rivals[k, i] = min(rivals[k, i], switched) + losses[i]
    leader, least = 0, math.inf
    for i in range(len(losses)):
        if rivals[-1, i] < least:
            leader, least = i, rivals[-1, i]
    return leader


@_compiled
def hedge_rounds(
    states: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    prior: np.ndarray,
    rivals: np.ndarray,
    losses: np.ndarray,
    trace: np.ndarray,
    size: float,
    anytime: bool,
    fixed_share: float,
) -> None:
    """Hedge, and with switches fixed share. Each line of `losses` is the sum of `size` rows."""
    state, experts, switches = states[0], len(prior), len(rivals) - 1
    rarest, share = 1.0, fixed_share
    for i in range(experts):
        rarest = min(rarest, prior[i])
    for t in range(len(losses)):
        paid, low, high = 0.0, losses[t, 0], losses[t, 0]
        for i in range(experts):
            paid += weights[i] * losses[t, i]
            low, high = min(low, losses[t, i]), max(high, losses[t, i])
            scores[i] -= losses[t, i]
        leader = _advance_rivals(rivals, losses[t])
        width = high - low if anytime else size
        state.rounds += 1
        state.slack += min(state.rate * width * width / 8, width)  # Hoeffding's lemma
        if anytime:
            share = switches / (state.rounds + switches + 1)
        # Each stretch of the rival pays for its expert's prior, and each switch for the smallest share so far.
        switching = -switches * math.log(share) if switches else 0.0
        surprise = switching - (switches + 1) * math.log(rarest if switches else prior[leader])
        trace[t, 0], trace[t, 1], trace[t, 2] = paid, rivals[-1, leader], surprise / state.rate + state.slack
        if anytime:
            state.scale += width * width
            complexity = (switches + 1) * math.log(max(experts, 2)) + switching + switches
            state.rate = min(state.rate, math.sqrt(4 * complexity / (1 + state.scale)))
        _reweigh(weights, scores, prior, state.rate)
        if switches:
            state.slack -= math.log1p(-share) / state.rate
            for i in range(experts):
                weights[i] = (1 - share) * weights[i] + share * prior[i]
                scores[i] = math.log(weights[i] / prior[i]) / state.rate


@_compiled
def majority_rounds(
    states: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    prior: np.ndarray,
    rivals: np.ndarray,
    losses: np.ndarray,
    trace: np.ndarray,
    size: float,
    beta: float,
) -> None:
    """For a batch the caller supplies the round's loss, which the sums do not tell."""
    state, penalty = states[0], -math.log(beta)
    state.scale = max(state.scale, size)
    state.rate = penalty / state.scale
    # A mistake cuts the total weight to (1 + beta) / 2 of itself. In a batch, the cuts are averaged and not multiplied.
    factor = penalty / (math.log(2 / (1 + beta)) if state.scale == 1 else (1 - beta) / 2)
    for t in range(len(losses)):
        wrong, cost = 0.0, 0.0
        for i in range(len(prior)):
            wrong += weights[i] if losses[t, i] > 0 else 0.0
            cost = max(cost, losses[t, i])
            scores[i] -= losses[t, i]
        leader = _advance_rivals(rivals, losses[t])
        best = rivals[0, leader]
        # Rows beyond the largest batch before them met too high a rate, and may all be lost.
        most = factor * (best - math.log(prior[leader]) / state.rate) + state.scale - 1
        trace[t, 0], trace[t, 1], trace[t, 2] = cost if wrong >= 0.5 - 1e-12 else 0.0, best, most - best
        _reweigh(weights, scores, prior, state.rate)


@_compiled
def pick(weights: np.ndarray, uniform: float) -> int:
    for i in range(len(weights) - 1):
        uniform -= weights[i]
        if uniform < 0:
            return i
    return len(weights) - 1


@_compiled
def bandit_step(
    states: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    prior: np.ndarray,
    seen: np.ndarray,
    size: float,
    anytime: bool,
) -> float:
    """Learn from `seen`, each expert's loss on the rows where it was played. It is overwritten.

    Returns the bound on expected regret.
    """
    state, experts, rarest = states[0], len(prior), 1.0
    for i in range(experts):
        seen[i] /= weights[i] + state.rate / 2  # implicit exploration
        scores[i] -= seen[i]
        rarest = min(rarest, prior[i])
    # Half of the first term is the estimates' bias, and the rest their second moment.
    noise = experts * size + size * (size - 1) / 2
    state.slack += min(state.rate * noise, size)
    # ln(experts) pays for the rival's being chosen in hindsight, against an adversary who saw the draws.
    bound = math.log(experts / rarest) / state.rate + state.slack
    if anytime:
        state.scale += noise
        state.rate = math.sqrt(math.log(max(experts, 2)) / (experts + state.scale))
    _reweigh(weights, scores, prior, state.rate)
    return bound


@_compiled
def bandit_rounds(
    states: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    prior: np.ndarray,
    rivals: np.ndarray,
    losses: np.ndarray,
    trace: np.ndarray,
    uniforms: np.ndarray,
    seen: np.ndarray,
    anytime: bool,
) -> None:
    """The losses of the experts not played only measure the regret. `seen` is room to work in."""
    for t in range(len(losses)):
        played = pick(weights, uniforms[t])
        for i in range(len(seen)):
            seen[i] = losses[t, i] if i == played else 0.0
        trace[t, 2] = bandit_step(states, weights, scores, prior, seen, 1.0, anytime)
        trace[t, 0], trace[t, 1] = losses[t, played], rivals[0, _advance_rivals(rivals, losses[t])]
