"""`feint.try_sanitizers`: each sanitizer against an attacker who ignores it, and one who stays inside its filter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from feint.core.errors import FeintError, ModelError
from feint.core.shown import Shown, html_table
from feint.core.threat import Threat
from feint.core.workers import Progress, spread
from feint.defenses.sanitizers.catalog import all_that_apply, choose
from feint.defenses.sanitizers.guard import Explain, Guard, guards_for, outcome
from feint.defenses.sanitizers.runner import NOT_PRIVATE, case_of
from feint.models.media import medium_of
from feint.models.private_parts import is_private
from feint.poisoning import catalog as attacks
from feint.poisoning.exam import Exam
from feint.poisoning.intake import Course
from feint.poisoning.runner import crafted
from feint.poisoning.scene import Attack, Poison, Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NO_DEFENSE = "none"
_FITS_EACH = 8


@dataclass(frozen=True, repr=False, eq=False)
class SanitizerTrial(Shown):
    """Attributes:
    table: By defense and attacker: `poison_caught`, `clean_lost`, the errors added to those of the clean model with
        no defense, and for an attack with an aim, its `success` and `clean_success`. Trusted rows are not trained on.
    not_run: By defense: why it does not apply.
    is_private: Whether the learner is differentially private, which it does not stay behind a sanitizer.
    """

    table: pd.DataFrame
    not_run: dict[str, str]
    is_private: bool = False

    @property
    def harms(self) -> pd.Series:
        """By defense and attacker: the attack's success if it has an aim, or else the balanced error added."""
        return self.table["success" if "success" in self.table else "added_balanced_error"]

    @property
    def worst(self) -> pd.Series:
        """By defense: the harm of the worse of its attackers."""
        return self.harms.groupby("defense", sort=False).max()

    @property
    def best(self) -> str | None:
        """The defense whose worse attacker does least harm, and of equals, adds least error. None if none helps."""
        least = self._least()
        if NO_DEFENSE in least:
            return None
        return self.table["added_balanced_error"].groupby("defense", sort=False).max()[least].idxmin()

    @property
    def verdict(self) -> str:
        if self.worst.isna().all():
            return "The attack aims at none of the test rows, so no defense could be judged. Give more of them."
        measure, form = ("its success", ".1%") if "success" in self.table else ("the balanced error added", "+.3g")
        undefended = format(self.worst[NO_DEFENSE], form)
        if (best := self.best) is None:
            return f"No defense that was tried does better against this attack than none: {measure} is {undefended}."
        text = (
            f"The best defense against this attack is {best}. With the worse of its two attackers, {measure} is "
            f"{self.worst[best]:{form}}, and with no defense, {undefended}."
        )
        if tied := [name for name in self._least() if name != best]:
            text += f" It ties with {', '.join(tied)}, and adds no more error."
        return text

    def _least(self) -> list[str]:
        worst = self.worst.fillna(0)
        return worst.index[worst == worst.min()].tolist()

    @property
    def notes(self) -> list[str]:
        return [f"{name} was not run. {why}" for name, why in self.not_run.items()] + [NOT_PRIVATE] * self.is_private

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The harm that each defense leaves."""
        from feint.report.plots import pyplot_axes
        from feint.report.poison_plots import grouped_bars

        ax = ax or pyplot_axes()
        grouped_bars(ax, self.harms.unstack(sort=False))
        ax.set_ylabel(str(self.harms.name).replace("_", " ").capitalize())
        return ax

    def _printed(self) -> list[str]:
        return [self.table.to_string(float_format="{:.3f}".format)]

    def _html(self) -> str:
        return html_table(self.table, "{:.3f}")


def try_sanitizers(
    model: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    attack: Any = None,
    fraction: float = 0.05,
    threat: Threat | None = None,
    seed: int = 0,
    *,
    defenses: Sequence[Any] | None = None,
    trusted: tuple[Any, Any] | None = None,
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    fpr: float | None = None,
    retune: bool = False,
    n_jobs: int = -1,
) -> SanitizerTrial:
    """Measure what each sanitizer catches and costs, against a naive attacker and one who knows it.

    `defenses` lists names or instances, and defaults to all that apply. `trusted` is as in `feint.sanitize`, and the
    other arguments are as in `feint.poison`.
    """
    if medium := medium_of(model, X):
        raise FeintError(f"try_sanitizers takes tables and images, not {medium}. Use feint.poison and feint.sanitize.")
    course = Course.of(model, X, y, positive, benign)
    case = case_of(course, course.pair(trusted, "trusted"), seed, n_jobs)
    scene = course.scene(threat, fraction, course.policy(threshold, fpr, retune), table=case.reference.table)
    scene, test = replace(scene, seed=case.seed, n_jobs=case.n_jobs), course.beside(X_test, y_test, "test")
    if defenses is not None and not (isinstance(defenses, list | tuple) and defenses):
        raise FeintError(f"defenses must list sanitizers' names or instances, not {defenses!r}.")
    chosen, not_run = all_that_apply(case) if defenses is None else ([choose(each, case) for each in defenses], {})
    attack = attacks.choose(attack, scene)
    exam = Exam.set_by(scene.clean, test, scene.policy, strict=True)
    naive = crafted(attack, scene, attack.card.name)
    challenge = Challenge(attack, scene.fraction, naive, outcome(scene, exam, naive, None))
    guards, failed = guards_for(chosen, scene, case.trusted)
    (trial,) = tried(scene, exam, [challenge], guards)
    return replace(trial, not_run=not_run | failed | trial.not_run, is_private=is_private(model))


class Challenge(NamedTuple):
    attack: Attack
    fraction: float
    naive: Poison  # what it makes with no defense in view
    undefended: dict[str, float]  # that poison's outcome


def tried(
    scene: Scene,
    exam: Exam,
    challenges: Sequence[Challenge],
    guards: dict[str, Guard],
    progress: Progress = lambda done: None,
    explain: Explain = str,
) -> list[SanitizerTrial]:
    """For each challenge, a trial of no defense and of every guard."""
    work = partial(_behind, replace(scene, learner=scene.learner.bulk(), n_jobs=1), exam, explain)
    jobs = list(product(challenges, guards.values()))
    keys = [f"sanitizer {guard.sanitizer} {each.attack} {each.fraction}" for each, guard in jobs]
    parts = iter(spread(work, jobs, scene.n_jobs, _FITS_EACH * scene.clean.seconds, progress, keys))
    return [
        _trial_of({NO_DEFENSE: [{"attacker": "naive", **each.undefended}]} | {name: next(parts) for name in guards})
        for each in challenges
    ]


def _trial_of(results: dict[str, list[dict[str, Any]] | str]) -> SanitizerTrial:
    rows = [{"defense": name, **row} for name, part in results.items() if not isinstance(part, str) for row in part]
    failed = {name: part for name, part in results.items() if isinstance(part, str)}
    return SanitizerTrial(pd.DataFrame(rows).set_index(["defense", "attacker"]), failed)


def _behind(scene: Scene, exam: Exam, explain: Explain, job: tuple[Challenge, Guard]) -> list[dict[str, Any]] | str:
    """A row for each attacker, or why the learner could not be trained behind this defense."""
    (attack, fraction, naive, _), guard = job
    scene = replace(scene, fraction=fraction)
    try:
        adaptive = crafted(attack, replace(scene, passes=guard.on_clean.passes), attack.card.name)
        attackers = {"naive": naive, "adaptive": adaptive}
        return [{"attacker": name, **outcome(scene, exam, poison, guard)} for name, poison in attackers.items()]
    except ModelError as error:
        return explain(error)
