"""A sanitizer in service, and what poison does to a model that is trained behind it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from feint.core.errors import ModelError
from feint.core.workers import spread
from feint.defenses.sanitizers.method import Case, Sanitizer, Screening
from feint.defenses.sanitizers.result import caught_and_lost
from feint.poisoning.exam import Exam
from feint.poisoning.rows import Rows
from feint.poisoning.scene import Poison, Scene

Explain = Callable[[Exception], str]
"""From an error to the reason that is reported."""


@dataclass(frozen=True)
class Guard:
    """Its screening of the clean data is all that an attacker can know of it."""

    sanitizer: Sanitizer
    trusted: Rows | None
    on_clean: Screening

    def keep(self, scene: Scene, whole: Rows) -> np.ndarray:
        if self.on_clean.is_fixed:
            return self.on_clean.passes(whole)
        return self.sanitizer.screen(Case(scene.learner, whole, self.trusted, scene.seed)).keep


def guards_for(
    sanitizers: Sequence[Sanitizer], scene: Scene, trusted: Rows | None, explain: Explain = str
) -> tuple[dict[str, Guard], dict[str, str]]:
    """By name. And for each of the others, why the learner could not be trained for it."""
    case = Case(scene.learner.bulk(), scene.training, trusted, scene.seed)
    kinds = [each.card.name for each in sanitizers]
    names = [name if kinds.count(name) == 1 else repr(each) for name, each in zip(kinds, sanitizers, strict=True)]
    made = dict(
        zip(names, spread(partial(_guard, case, explain), sanitizers, scene.n_jobs, scene.clean.seconds), strict=True)
    )
    failed = {name: each for name, each in made.items() if isinstance(each, str)}
    return {name: each for name, each in made.items() if isinstance(each, Guard)}, failed


def _guard(case: Case, explain: Explain, sanitizer: Sanitizer) -> Guard | str:
    try:
        return Guard(sanitizer, case.trusted, sanitizer.screen(case))
    except ModelError as error:
        return explain(error)


def outcome(scene: Scene, exam: Exam, poison: Poison, guard: Guard | None) -> dict[str, float]:
    """The shares that the guard leaves out, and the errors added to those of the clean model."""
    whole, is_poison = scene.poisoned(poison.rows)
    keep = np.ones(len(whole), dtype=bool) if guard is None else guard.keep(scene, whole)
    model = scene.learner.fit_part(whole.take(keep), whole, scene.seed)
    marks = exam.marks(model)
    added = {f"added_{name}": marks[name] - before for name, before in exam.clean_marks.items() if name != "threshold"}
    if poison.aim:
        aimed = poison.aim(exam.rows)
        added |= {"success": exam.success(model, aimed), "clean_success": exam.success(exam.clean, aimed)}
    return caught_and_lost(keep, is_poison) | added
