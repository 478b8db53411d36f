"""scikit-learn's support vector machines."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import expit

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.detector import both_sides
from feint.models.forms import Form
from feint.models.kernels import Duels, KernelMachine
from feint.models.links import Link, Margin, Rising, sum_under
from feint.models.signals import Signal
from feint.models.sklearn_linear import Linear
from feint.models.tracing import Tracer

_KERNELS = ("linear", "rbf", "poly", "sigmoid")


class SupportVectors(Linear):
    @property
    def decides_by_scores(self) -> bool:
        """Its `predict` counts votes, and ignores its probabilities."""
        return self.is_known and len(self.classes) == 2 and not self.gives_probabilities

    def _read(self, table: Table, inputs: list[Signal]) -> Form:
        model, count = self.model, len(self.classes)
        if model.kernel not in _KERNELS:
            raise UnsupportedError(f"Feint knows only these kernels of an {self.name}: {', '.join(_KERNELS)}.")
        if model.kernel == "linear" and count == 2 and not self.gives_probabilities:
            return super()._read(table, inputs)
        front = Tracer.start(inputs, np.float64).network(Margin())
        vectors, dual = (
            each.toarray() if sparse.issparse(each) else each for each in (model.support_vectors_, model.dual_coef_)
        )
        weights, duels = _duels(dual, model.n_support_) if count > 2 else (dual, np.empty((2, 1)))
        return KernelMachine(
            inputs=front.inputs,
            link=Duels() if count > 2 else self._two_classes(),
            start=model.intercept_,
            front=front,
            vectors=vectors,
            weights=weights,
            duels=duels,
            kernel=model.kernel,
            gamma=1.0 if model.kernel == "linear" else float(model._gamma),
            shift=model.coef0,
            degree=model.degree,
        )

    def _two_classes(self) -> Link:
        if not self.gives_probabilities:
            return Margin()
        slope, shift = self.model._probA[0], self.model._probB[0]
        return Rising(
            lambda at: sum_under(1, at), lambda sums: both_sides(expit(shift - slope * sums), 1), lambda sums: sums > 0
        )


def _duels(dual: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """LIBSVM keeps, for each vector, one weight against each class but its own."""
    owner, pairs = np.repeat(np.arange(len(counts)), counts), list(combinations(range(len(counts)), 2))
    weights, duels = np.zeros((len(pairs), len(owner))), np.zeros((len(counts), len(counts) - 1), dtype=np.int64)
    for k, (first, second) in enumerate(pairs):
        weights[k] = dual[second - 1] * (owner == first) + dual[first] * (owner == second)
        duels[first, second - 1], duels[second, first] = k + 1, -k - 1
    return weights, duels
