"""The peers' HopSkipJump under l2. Each returns its examples and its queries for a row."""

import logging
import warnings

import foolbox as fb
import numpy as np
from art.attacks.evasion import HopSkipJump
from art.estimators.classification import BlackBoxClassifier

ITERATIONS = 10


class Counted:
    def __init__(self, model):
        self.model, self.rows = model, 0

    def __call__(self, X):
        self.rows += len(X)
        return np.eye(2, dtype=np.float32)[self.model.predict(X)]


def art(model, X):
    np.random.seed(0)  # noqa: NPY002
    logging.getLogger("art").setLevel(logging.ERROR)
    ask = Counted(model)
    attack = HopSkipJump(
        BlackBoxClassifier(ask, X.shape[1:], 2, (0, 1)), batch_size=10_000, max_iter=ITERATIONS, verbose=False
    )
    return attack.generate(X), ask.rows // len(X)


def foolbox(model, X):
    np.random.seed(0)  # noqa: NPY002
    ask = Counted(model)
    wrapped, attack = fb.NumPyModel(ask, bounds=(0, 1)), fb.attacks.HopSkipJumpAttack(steps=ITERATIONS)
    with warnings.catch_warnings(action="ignore"):
        examples = attack.run(wrapped, X, fb.criteria.Misclassification(np.ones(len(X), dtype=int)))
    return examples, ask.rows // len(X)
