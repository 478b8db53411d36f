"""The user's recipe without some of the columns, and a quick guess at which to do without."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from feint.core.errors import FeintError
from feint.core.limits import Limits, within
from feint.core.table import Table
from feint.defenses.learners.assembly import unused_name
from feint.defenses.method import Task
from feint.models.forms import TreeEnsemble
from feint.models.recipe import refit, unfitted_copy
from feint.models.recognise import as_detector


def held_still(table: Table, rows: np.ndarray, dropped: list[int]) -> Any:
    """Some rows, with one value all the way down each dropped column. Any recipe can learn from those."""
    numbers, columns = table.numbers[rows], np.sort(table.numbers[:, dropped], axis=0)
    numbers[:, dropped] = columns[np.isfinite(columns).sum(axis=0) // 2, np.arange(len(dropped))]
    return table.rebuild(rows, numbers)


def refit_without(task: Task, table: Table, dropped: list[int]) -> Any:
    """A model that takes all the user's columns, and ignores some.

    Trees never split a column that does not vary, so they stay as they are. Other recipes get a step that drops it.
    """
    if is_trees(task):
        still = held_still(table, np.arange(len(table)), dropped)
        model = refit(task.model, table.export(still), task.y, task.seed)
        with suppress(FeintError):  # an encoder that saw one category may refuse the others
            if np.array_equal(as_detector(model).scores(still), as_detector(model).scores(table.source)):
                return model
    return refit(_narrowed(task.model, table, dropped, task.seed), task.X, task.y, task.seed)


def is_trees(task: Task) -> bool:
    try:
        return isinstance(as_detector(task.model).read(Table.of(task.X)), TreeEnsemble)
    except FeintError:
        return False


def _narrowed(model: Any, table: Table, dropped: list[int], seed: int) -> Any:
    recipe = unfitted_copy(model, seed)
    named = table.is_frame and all(isinstance(name, str) for name in table.names)
    labels = table.names if named else range(len(table.names))
    if isinstance(model, Pipeline) and isinstance(model[0], ColumnTransformer):
        parts = []
        for name, step, given in recipe[0].transformers:
            kept = [labels[j] for j in model[0]._transformer_to_input_indices[name] if j not in dropped]
            parts.append((name, step, given if kept and isinstance(given, str | int) else kept))
        unused = unused_name("unused", [name for name, _, _ in parts]), "drop", [labels[j] for j in dropped]
        recipe[0].transformers = [*parts, unused]
        return recipe
    kept = [label for j, label in enumerate(labels) if j not in dropped]
    select = ColumnTransformer([("kept", "passthrough", kept)], sparse_threshold=1.0, verbose_feature_names_out=False)
    recipe = recipe if isinstance(recipe, Pipeline) else Pipeline([("learner", recipe)])
    name = unused_name("select", recipe.named_steps)
    recipe.steps = [(name, select.set_output(transform="pandas") if named else select), *recipe.steps]
    return recipe


def worth_under_attack(limits: Limits, malicious: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By column: whether the attacker can move it, and how well it alone tells the classes apart after that.

    The measure is Kolmogorov and Smirnov's, or for categories, the total variation.
    """
    numbers, budget = limits.table.numbers, limits.threat.budget
    (down, up), worth = limits.rooms(numbers[malicious], budget), np.zeros(numbers.shape[1])
    movable = (down + up > 0).any(axis=0) | within(limits.missing_cost, budget)
    movable |= limits.fillable(numbers[malicious]).any(axis=0) & within(limits.fill_cost, budget)
    for j in range(len(worth)):
        bad, good = numbers[malicious, j], numbers[~malicious, j]
        if j not in limits.table.levels:
            worth[j] = max(_lead(bad - down[:, j], good), _lead(-bad - up[:, j], -good))
        elif not movable[j]:
            count = len(limits.table.levels[j]) + 1
            shares = [
                np.bincount(np.nan_to_num(own + 1).astype(int), minlength=count) / len(own) for own in (bad, good)
            ]
            worth[j] = np.abs(shares[0] - shares[1]).sum() / 2
    return movable, worth


def _lead(bad: np.ndarray, good: np.ndarray) -> float:
    """The most that the share of `bad` at or above some cut exceeds that of `good`."""
    bad, good = (np.sort(np.nan_to_num(own, nan=-np.inf)) for own in (bad, good))
    return float((np.searchsorted(good, bad) / len(good) - np.searchsorted(bad, bad) / len(bad)).max())
