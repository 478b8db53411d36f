"""Property inference: does a model give away what share of its training rows has some property?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from feint.core.errors import DataError, FeintError, UnsupportedError, first_line, suggestion
from feint.core.metrics import share_interval
from feint.core.validation import number, whole_number, worker_count
from feint.core.workers import spread
from feint.models.recipe import is_fitted, learner_of, why_no_recipe
from feint.poisoning.intake import Course
from feint.poisoning.learner import Fitted
from feint.poisoning.rows import Rows
from feint.privacy.reconstruction.choice import chosen_attacks
from feint.privacy.reconstruction.property_decisions import PropertyDecisions
from feint.privacy.reconstruction.property_shadows import PropertyShadows
from feint.privacy.reconstruction.property_snap import PropertySnap
from feint.privacy.reconstruction.result import Result
from feint.privacy.reconstruction.worlds import Answers, Worlds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ATTACKS = (PropertyShadows, PropertySnap, PropertyDecisions)

_STRANGE = 1.5  # times the distance of the furthest held-out model from the shadows


@dataclass(frozen=True, repr=False, eq=False)
class PropertyResult(Result):
    """How well the two shares can be told apart.

    Attributes:
        table: By attack: the `poison`'s share of the training set, and the `accuracy` on held-out models, with its 95%
            interval from `low` to `high`. Chance is one half.
        guess: Which of the two shares your fitted model looks like. None if the notes give a reason not to say.
        rows: How many rows each shadow model was trained on, besides any poison.
    """

    guess: float | None
    rows: int

    def _draw(self, ax: "Axes") -> None:
        super()._draw(ax)
        ax.axvline(0.5, color="grey", linestyle=":")


def infer_property(
    model: Any,
    X: Any,
    y: Any,
    property: Any,
    shares: tuple[float, float] = (0.3, 0.5),
    *,
    attack: Any = None,
    rows: int | None = None,
    shadows: int = 16,
    trials: int = 20,
    seed: int = 0,
    n_jobs: int = -1,
) -> PropertyResult:
    """Tell models trained with one share of some kind of row from models trained with another.

    Args:
        model: An estimator or Pipeline. If it is fitted, its own share is guessed too.
        X: Rows from the population, preferably not the model's own. Training sets are drawn from them.
        y: Their labels.
        property: A boolean for each row, a function from X to those, or `{column: value or values}`. It need not be
            a column.
        shares: The two shares of rows with the property.
        attack: A name or an instance. By default, all.
        rows: The size of each training set. Give your model's, if X allows. The default is at most 4,000.
        shadows: How many models the attacker trains for each share.
        trials: How many held-out models are trained for each share, on rows that the attacker has not seen.
        seed: Seeds every random choice.
        n_jobs: How many processes train models.
    """
    attacks, seed, n_jobs = chosen_attacks(attack, ATTACKS), whole_number("seed", seed, least=0), worker_count(n_jobs)
    shadows, trials = whole_number("shadows", shadows, least=2), whole_number("trials", trials, least=2)
    size, pair = None if rows is None else whole_number("rows", rows, least=10), _shares(shares)
    course, notes = Course.of(model, X, y), []
    learner = course.learner
    worlds = Worlds.of(learner, course.rows, _having(property, course.rows), pair, size, seed)
    if not learner.classes:
        notes.append("The attacks that poison change a class, and a regression has none. Use property-shadows.")
        if not (attacks := [each for each in attacks if not each.fraction]):
            raise UnsupportedError(notes[0])
    if any(each.fraction and not worlds.poison_count(each.fraction) for each in attacks):
        raise DataError(f"The poison's fraction of {worlds.size:,} rows is less than one row. Raise it, or rows=.")
    if 2 * worlds.size > worlds.capacity:
        notes.append("The models share most of their rows, so the intervals are too narrow. Add to X, or lower rows.")
    known, held_out = np.arange(2 * shadows) % 2, np.arange(2 * trials) % 2
    seeds = iter(np.random.default_rng([seed, 1]).integers(2**31, size=len(known) + len(held_out)).tolist())
    tasks = [(pool, world, next(seeds)) for pool, each in enumerate((known, held_out)) for world in each.tolist()]
    answers = {share: _trained(worlds, share, tasks, n_jobs) for share in {each.fraction for each in attacks}}
    split = {
        share: (each.take(slice(len(known))), each.take(slice(len(known), None))) for share, each in answers.items()
    }
    lines = {}
    for each in attacks:
        own, others = split[each.fraction]
        accuracy = float((each.guess(own, known, others) == held_out).mean())
        lines[each.card.name] = (each.fraction, accuracy, *share_interval(accuracy, len(held_out)))
    table = pd.DataFrame.from_dict(lines, "index", columns=["poison", "accuracy", "low", "high"])
    guess = None
    if _is_fitted(model):
        guess, note = _guess(Fitted(learner, model, 0.0), worlds, split.get(0.0), known, table)
        notes.append(note)
    told = "; ".join(
        f"{name} {line['accuracy']:.0%} ({line['low']:.0%} to {line['high']:.0%})" for name, line in table.iterrows()
    )
    verdict = (
        f"Telling {pair[0]:.3g} from {pair[1]:.3g} in models of {worlds.size:,} rows, where chance is 50%: {told}."
    )
    return PropertyResult(table, verdict, notes, guess, worlds.size)


def _trained(worlds: Worlds, fraction: float, tasks: list[tuple[int, int, int]], n_jobs: int) -> Answers:
    train, start = partial(worlds.train, fraction), perf_counter()
    first = spread(train, tasks[:1], 1, 0.0)
    rest = spread(train, tasks[1:], n_jobs, perf_counter() - start)
    return Answers(*map(np.concatenate, zip(*first, *rest, strict=True)))


def _guess(
    fitted: Fitted, worlds: Worlds, clean: tuple[Answers, Answers] | None, known: np.ndarray, table: pd.DataFrame
) -> tuple[float | None, str]:
    if clean is None:
        return None, "Your model holds none of this poison, so only property-shadows can guess its share."
    if table["low"][PropertyShadows.card.name] <= 0.5:
        return None, "Your model's share is not guessed, since without poison the attack is not shown to beat chance."
    (shadows, held_out), own = clean, worlds.ask(fitted)
    usual, distance = (np.abs(each.logits - shadows.logits.mean(axis=0)).mean(axis=(1, 2)) for each in (held_out, own))
    if distance[0] > _STRANGE * usual.max():
        return None, (
            "Your model's share is not guessed, since it answers unlike the models of either share. Set rows= to the "
            "size of its training set, keep that set out of X, or try other shares."
        )
    share = worlds.shares[PropertyShadows().guess(shadows, known, own)[0]]
    return share, (
        f"Your model looks like one with a share of {share:.3g}, if it learnt from about {worlds.size:,} rows. Such "
        f"guesses were right for {table['accuracy'][PropertyShadows.card.name]:.0%} of the held-out models."
    )


def _is_fitted(model: Any) -> bool:
    if not why_no_recipe(model):
        return is_fitted(model)
    try:
        check_is_fitted(learner_of(model))
    except NotFittedError:
        return False
    return True


def _shares(shares: Any) -> tuple[float, float]:
    if np.asarray(shares, dtype=object).shape != (2,):
        raise FeintError(f"shares must be a pair, as in shares=(0.3, 0.5), not {shares!r}.")
    first, second = (float(number("A share", share, least=0, error=FeintError)) for share in shares)
    if max(first, second) > 1:
        raise FeintError(f"shares must be from 0 to 1, not {max(first, second):g}. For 30%, write 0.3.")
    return first, second


def _having(property: Any, rows: Rows) -> np.ndarray:
    table = rows.table
    if isinstance(property, Mapping):
        has = np.ones(len(rows), dtype=bool)
        for column, value in property.items():
            if column not in table.names:
                raise DataError(f"X has no column {column!r}. {suggestion(column, table.names)}")
            j = table.names.index(column)
            held = pd.Series(table.values(j, table.numbers[:, j]))
            for each in (wanted := list(value) if pd.api.types.is_list_like(value) else [value]):
                if not held.isin([each]).any():
                    hint = suggestion(each, table.levels[j]) if j in table.levels else "For a range, give a mask."
                    raise DataError(f"No row has {each!r} in column {column!r}. {hint}")
            has &= held.isin(wanted).to_numpy()
        return has
    try:
        has = np.asarray(property(rows.X) if callable(property) else property)
    except Exception as error:  # the user's function may raise anything
        raise DataError(f"property raised {type(error).__name__} on X: {first_line(error)[:300]}.") from error
    if has.shape != (len(rows),) or pd.isna(has).any() or not ((has == 0) | (has == 1)).all():
        raise DataError(
            f"property must be a boolean for each of the {len(rows):,} rows, a function from X to those, or a mapping "
            "such as {'sex': 'Female'}."
        )
    return has.astype(bool)
