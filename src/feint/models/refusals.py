"""Tells a model that refuses some inputs from one that has failed."""

from collections.abc import Callable

import numpy as np

from feint.core.errors import PredictionError

REFUSED = (
    "The model refused some of the attacks' candidates, with an error or without a score, and they count as moves that "
    "the attacker cannot make. If your system lets an input through when its model fails, they are evasions."
)
_FAILURES_A_CHECK = 16


def fill_answers(answers: np.ndarray, ask: Callable[[slice], np.ndarray], check: Callable[[], object]) -> np.ndarray:
    """Write the model's answers in place, halving each batch that it refuses. Returns which inputs it refused.

    Args:
        answers: An entry for each input. Those of the refused inputs are left as they are.
        ask: The model's answers for a range of the inputs.
        check: Asks about an input that the model has answered before. Its error means that the model has failed.
    """
    refused, failures = np.zeros(len(answers), dtype=bool), 0
    waiting = [(0, len(answers))] if len(answers) else []
    while waiting:
        start, stop = waiting.pop()
        try:
            answers[start:stop] = ask(slice(start, stop))
        except PredictionError:
            if failures % _FAILURES_A_CHECK == 0:
                check()
            failures, middle = failures + 1, (start + stop) // 2
            refused[start] = stop - start == 1
            waiting += [] if refused[start] else [(middle, stop), (start, middle)]
    if refused.any():
        check()
    return refused
