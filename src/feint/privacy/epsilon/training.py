"""One training run, with randomness of its own."""

from dataclasses import replace

import numpy as np

from feint.core.extras import require
from feint.models.recipe import is_module, learner_of, reseeded, unfitted_copy
from feint.models.torch_recipe import TorchRecipe
from feint.poisoning.learner import Fitted, Learner
from feint.poisoning.rows import Rows
from feint.privacy.epsilon.terms import Terms


def prepared(learner: Learner, terms: Terms) -> tuple[Learner, list[str]]:
    """The recipe that every run starts from, and notes on how the runs differ from the user's own."""
    recipe, notes = unfitted_copy(learner.recipe, 0), []
    settings = learner.recipe.get_params()
    if any(value is not None for name, value in settings.items() if name.endswith("random_state")):
        notes.append("Each run got a new random_state. The noise of a model whose seed is known protects nothing.")
    if isinstance(last := learner_of(recipe), TorchRecipe) and callable(last.network) and not is_module(last.network):
        torch = require("torch", "torch", "TorchRecipe")
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(terms.seeds("first weights", 1)[0])
            last.set_params(network=last.network())
        notes.append("Every run began from the same weights, as if the attacker knew them.")
    if terms.neighbours == "add-remove":
        notes.append("The data sets differ in size, so what the model shows of its number of rows counts as a leak.")
    return replace(learner, recipe=recipe).bulk(), notes


def train(learner: Learner, rows: Rows, terms: Terms, seed: int) -> Fitted:
    """Every seed among the settings is replaced, since runs that share their noise would give the canary away."""
    with terms.noise(seed) as own:
        random = np.random.default_rng(own)
        recipe = reseeded(learner.recipe, lambda name: int(random.integers(2**31)))
        return replace(learner, recipe=recipe).fit(rows, own)


def spare_rows(rows: Rows) -> np.ndarray:
    """All but the first of each class, which stays in every training set so that no class goes missing."""
    return np.delete(np.arange(len(rows)), np.unique(rows.kinds, return_index=True)[1])


def mislabelled(some: Rows, whole: Rows, random: np.random.Generator) -> Rows:
    """With another class or, for a regression, the far end of the targets."""
    if whole.labels.dtype.kind == "i":
        classes = whole.labels.max() + 1
        return replace(some, labels=(some.labels + random.integers(1, classes, len(some))) % classes)
    low, high = whole.labels.min(), whole.labels.max()
    return replace(some, labels=np.where(some.labels > (low + high) / 2, low, high))
