"""A PyTorch network together with the way to train it, as a scikit-learn classifier."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from feint.core.containers import as_array
from feint.core.errors import DataError, FeintError, ModelError
from feint.core.extras import require
from feint.core.labels import read_labels
from feint.core.validation import number, whole_number
from feint.models.recipe import is_module

if TYPE_CHECKING:
    from torch import Tensor

_ROWS_AT_ONCE = 512


class TorchRecipe(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains by Adam on the cross-entropy. Rows reach the network in the shape that they had in `fit`.

    Args:
        network: A function that builds a new module, or a module whose weights each training starts from. It gives a
            logit for each class, or one for two classes. Parameters without `requires_grad` stay as they are.
        epochs: Passes over the rows.
        batch: The rows in one update.
        rate: Adam's learning rate.
        random_state: Seeds the first weights, the order of the rows and any dropout.

    Attributes:
        module_: The trained network, in evaluation mode.
    """

    def __init__(
        self, network: Any, epochs: int = 5, batch: int = 64, rate: float = 1e-3, random_state: Any = None
    ) -> None:
        self.network, self.epochs, self.batch, self.rate, self.random_state = network, epochs, batch, rate, random_state

    def fit(self, X: Any, y: Any) -> Self:
        torch = require("torch", "torch", "TorchRecipe")
        epochs, batch = (whole_number(name, getattr(self, name), least=1) for name in ("epochs", "batch"))
        read_labels(y, len(rows := dense_rows(X)))
        self.classes_, labels = np.unique(as_array(y).ravel(), return_inverse=True)
        self.row_shape_ = rows.shape[1:]
        with torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            torch.default_generator.manual_seed(int(check_random_state(self.random_state).randint(2**31)))
            self.module_ = self._new_module()
            learning = learning_parameters(self.module_)
            optimizer = torch.optim.Adam(learning, number("rate", self.rate, above=0, error=FeintError))
            inputs = self._tensor(rows)
            targets = torch.from_numpy(labels).to(inputs.device)
            self.module_.train()
            for _ in range(epochs):
                # Batches of one size, near enough, since a last batch of one row would stop batch normalization.
                for chosen in torch.randperm(len(rows)).tensor_split(-(-len(rows) // batch)):
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(self._logits(inputs[chosen]), targets[chosen]).backward()
                    optimizer.step()
            optimizer.zero_grad()
        if not all(each.isfinite().all() for each in learning):
            raise ModelError("Training left NaN in the network's weights. Fill any blanks in X, or lower rate.")
        self.module_.eval()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._in_parts(lambda inputs, _: self._logits(inputs), X).astype(np.float64), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def hidden(self, X: Any) -> np.ndarray:
        """What enters the last linear layer."""
        return self._in_parts(lambda inputs, _: self._hidden(inputs), X)

    def hidden_gradient(self, X: Any, goals: np.ndarray) -> np.ndarray:
        """By flattened row: the gradient of the squared distance from its `hidden` to its goal."""
        return self._gradient(
            lambda inputs, part: ((self._hidden(inputs) - inputs.new_tensor(goals[part])) ** 2).sum(), X
        )

    def loss_gradient(self, X: Any, labels: np.ndarray) -> np.ndarray:
        """By flattened row: the gradient of its cross-entropy, for a position in `classes_`."""
        return self._gradient(
            lambda inputs, part: -self._logits(inputs).log_softmax(1)[range(len(inputs)), labels[part]].sum(), X
        )

    def _new_module(self) -> Any:
        builds = not is_module(self.network) and callable(self.network)
        if not is_module(module := self.network() if builds else deepcopy(self.network)):
            raise ModelError("TorchRecipe's network must be a PyTorch module, or a function that builds one.")
        return module

    def _tensor(self, rows: np.ndarray) -> "Tensor":
        return next(self.module_.parameters()).new_tensor(np.ascontiguousarray(rows).reshape(-1, *self.row_shape_))

    def _logits(self, inputs: "Tensor") -> "Tensor":
        return class_logits(self.module_, inputs, len(self.classes_))

    def _hidden(self, inputs: "Tensor") -> "Tensor":
        from feint.models.torch_trainee import hidden_features

        return hidden_features(self.module_, inputs)

    def _gradient(self, loss: Callable[["Tensor", slice], "Tensor"], X: Any) -> np.ndarray:
        import torch

        def gradient(inputs: "Tensor", part: slice) -> "Tensor":
            with torch.enable_grad():
                return torch.autograd.grad(loss(inputs.requires_grad_().clone(), part), inputs)[0].flatten(1)

        return self._in_parts(gradient, X).astype(np.float64)

    def _in_parts(self, answer: Callable[["Tensor", slice], "Tensor"], X: Any) -> np.ndarray:
        import torch

        check_is_fitted(self)
        if not _alike((rows := dense_rows(X)).shape[1:], self.row_shape_):
            raise DataError(f"It was trained on rows of the shape {self.row_shape_}, and these have {rows.shape[1:]}.")
        parts = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(rows), _ROWS_AT_ONCE)]
        with torch.inference_mode(False), torch.no_grad():
            return np.concatenate([as_array(answer(self._tensor(rows[part]), part)) for part in parts])


def learning_parameters(module: Any) -> list["Tensor"]:
    if not (learning := [each for each in module.parameters() if each.requires_grad]):
        raise ModelError("None of the network's parameters has requires_grad. Unfreeze some.")
    return learning


def class_logits(module: Any, inputs: "Tensor", classes: int) -> "Tensor":
    from feint.models.torch_outputs import scores_among  # which imports PyTorch

    logits = scores_among(module(inputs), len(inputs), type(module).__name__).reshape(len(inputs), -1)
    if logits.shape[1] == 1:
        logits = logits * logits.new_tensor([0, 1])
    if logits.shape[1] != classes:
        raise ModelError(f"The network gives {logits.shape[1]} logits, and the rows have {classes} classes.")
    return logits


def dense_rows(X: Any) -> np.ndarray:
    rows = X.toarray() if hasattr(X, "toarray") else as_array(X)
    if rows.ndim == 0 or len(rows) == 0:
        raise DataError("X has no rows. Give some.")
    try:
        return rows if rows.dtype.kind in "biuf" else rows.astype(np.float64)
    except (TypeError, ValueError):
        raise DataError("A TorchRecipe takes rows of numbers. Encode the other values first.") from None


def _alike(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """The same shape but for axes of length 1, or else one is the other flattened."""
    first, second = ([size for size in shape if size != 1] for shape in (one, other))
    return first == second or (min(len(first), len(second)) == 1 and math.prod(first) == math.prod(second))
