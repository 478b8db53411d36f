"""`feint.infer_membership`: checks the request, runs the attacks and scores them against the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feint.core.errors import DataError, FeintError, UnsupportedError
from feint.core.validation import proper_share, whole_number, worker_count
from feint.core.workers import Progress
from feint.models.media import refuse_other_media
from feint.privacy.membership.case import Case
from feint.privacy.membership.catalog import by_default, choose
from feint.privacy.membership.pool import Pool
from feint.privacy.membership.result import MembershipResult
from feint.privacy.membership.roc import Roc, too_few
from feint.privacy.membership.shift import distribution_gap, shift_note, shifted
from feint.privacy.membership.subgroups import CHANCE, Subgroup, both_sides, rocs_by
from feint.privacy.membership.target import Target
from feint.report.wording import counted

RATES = (0.01, 0.001)
_FEWEST_SHADOWS = 2
_OTHER_MODEL = 0.25  # a Kolmogorov-Smirnov distance


def infer_membership(
    model: Any,
    X_in: Any,
    y_in: Any,
    X_out: Any,
    y_out: Any,
    attack: Any = None,
    shadows: int = 16,
    seed: int = 0,
    *,
    fpr: float | Sequence[float] | None = None,
    groups: tuple[Any, Any] | None = None,
    recipe: Any = None,
    n_jobs: int = -1,
    progress: Progress | None = None,
) -> MembershipResult:
    """Measure how well an attacker can tell which rows a model was trained on.

    Args:
        model: Your fitted model. One that is not fitted is trained on the members.
        X_in: The rows that it was trained on, and `y_in` their labels.
        X_out: Rows from the same source that it was not trained on, and `y_out` their labels.
        attack: A name from `feint list`, or an instance from `feint.privacy`. The default is the strongest.
        shadows: How many models the attacker trains by the same recipe, each on a random part of all the rows.
        seed: Seeds every random choice.
        fpr: The false-positive rates to report at. The default is 1% and 0.1%, as far as the rows allow.
        groups: A group for each member, and one for each non-member. The verdict is of the class or group that leaks
            most.
        recipe: The estimator that trains the model, if that is a Booster, a module, an ONNX file or a function.
        n_jobs: Processes; -1 uses every core.
        progress: Is called with 1 as each shadow is done.
    """
    refuse_other_media(model)
    chosen, rates = None if attack is None else choose(attack), RATES if fpr is None else _rates(fpr)
    shadows, seed = whole_number("shadows", shadows, least=_FEWEST_SHADOWS), whole_number("seed", seed, least=0)
    n_jobs, pool = worker_count(n_jobs), Pool.of(model, X_in, y_in, X_out, y_out)
    if groups is not None and not (isinstance(groups, tuple | list) and len(groups) == 2):
        raise DataError("groups must be a pair: a group for each member, and one for each non-member.")
    used, grouped = pool.counted(seed), None if groups is None else both_sides(groups[0], groups[1], pool.is_member)
    members, others = (used & (pool.is_member == side) for side in (True, False))
    scarce = [too_few(rate, others.sum()) for rate in rates if rate * others.sum() < 1 - 1e-9]
    if scarce and fpr is not None:
        raise DataError(scarce[-1])

    target = Target.of(model, recipe, pool, seed)
    case = Case(pool, target, shadows, seed, n_jobs, progress or (lambda done: None))
    scores = {each.card.name: each.scores(case) for each in _attacks(chosen, case)}
    rocs = {name: Roc(each[members], each[others]) for name, each in scores.items()}
    best, trained = _strongest(rocs, rates), "shadows" in vars(case)
    # Shadows know nothing of the true sides, so a difference in their answers is one in the rows.
    more = {"the label": target.labels} | ({"how hard they are": case.signals[1].mean(axis=0)} if trained else {})
    differing = shifted(pool, used, more, np.random.default_rng([seed, 4]))
    notes = target.notes + [shift_note(differing)] * bool(differing) + _copy_notes(pool, used) + scarce
    notes += _recipe_notes(case) if trained else [_UNCALIBRATED]
    sides = scores[best], pool.is_member, used
    by_class = rocs_by(pool.labels, *sides) if target.learner.classes else {}
    subgroups = [Subgroup("class", name, roc) for name, roc in by_class.items()]
    if grouped is not None:
        subgroups += [Subgroup("group", name, roc) for name, roc in rocs_by(grouped, *sides).items()]
    return MembershipResult(*sides, best, rocs, rates, shadows * trained, differing, notes, subgroups)


_UNCALIBRATED = (
    "This attack used no shadow models, and such attacks miss most of a leak at low false-positive rates. A low figure "
    "here is no comfort."
)


def _rates(fpr: Any) -> tuple[float, ...]:
    if not (given := list(fpr) if isinstance(fpr, list | tuple | np.ndarray) else [fpr]):
        raise FeintError("fpr is an empty list. Give a rate, such as 0.01.")
    return tuple(sorted({proper_share("fpr", rate) for rate in given}, reverse=True))


def _attacks(chosen: Any, case: Case) -> list[Any]:
    target = case.target
    if chosen is None:
        attacks = by_default(target.gives_scores, not case.pool.is_text)
        attacks = [each for each in attacks if each.fewest_shadows <= case.count]
    elif chosen.fewest_shadows > case.count:
        raise FeintError(f"The {chosen.card.name} attack needs at least {chosen.fewest_shadows} shadows.")
    else:
        attacks = [chosen]
    if target.why_no_shadows and any(each.fewest_shadows for each in attacks):
        raise UnsupportedError(
            f"The attack needs shadow models. {target.why_no_shadows} In Python, give that as recipe=. The attacks "
            "'loss-threshold' and 'boundary' need none, but find far less."
        )
    return attacks


def _strongest(rocs: dict[str, Roc], rates: tuple[float, ...]) -> str:
    """The first, unless another is clearly better. To pick the luckiest would find leaks where there are none."""
    first = next(iter(rocs))
    rate = next(filter(rocs[first].can_measure, rates), None)
    intervals = {name: roc.auc_interval if rate is None else roc.tpr_interval(rate) for name, roc in rocs.items()}
    rival = max(intervals, key=lambda name: intervals[name][0])
    if intervals[rival][0] > intervals[first][1]:
        return rival
    chances = {name: roc.surprise(rates) for name, roc in rocs.items()}
    surest = min(chances, key=chances.__getitem__)
    return surest if chances[surest] * len(rocs) < CHANCE <= chances[first] else first


def _copy_notes(pool: Pool, used: np.ndarray) -> list[str]:
    notes = []
    if shared := int(pool.is_shared[pool.members :].sum()):
        notes.append(
            f"{counted(shared, 'non-member')} also {'stands' if shared == 1 else 'stand'} among the members, with the "
            "same label. Rows on both sides are scored, and left out of the rates."
        )
    if repeats := int((~pool.distinct & ~pool.is_shared).sum()):
        notes.append(f"Each distinct row counts once, which leaves out {counted(repeats, 'repeat')}.")
    if thinned := int((pool.distinct & ~used).sum()):
        notes.append(
            f"The rates also leave out {counted(thinned, 'repeated row')} of the larger side, so that being common "
            "does not pass for a leak."
        )
    return notes


def _recipe_notes(case: Case) -> list[str]:
    """Shadows that answer unlike the model calibrate nothing."""
    (seen, signals), outside = case.signals, ~case.pool.is_member
    if (
        distribution_gap(seen[outside], signals[:, outside][~case.inside[:, outside]])
        < _OTHER_MODEL + 2 / outside.sum() ** 0.5
    ):
        return []
    return [
        "For non-members, the shadows answer unlike your model, as if that had other settings or many more rows. An "
        "attacker with better shadows may find more. Give all the training rows, and the recipe as it was."
    ]
