"""`feint.poison`: runs an attack within the poisoner's limits, retrains, and measures the harm."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import FeintError
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.validation import whole_number, worker_count
from feint.models.media import medium_of
from feint.models.private_parts import EXPERIMENT_NOTE, is_private, without_epsilon
from feint.poisoning.catalog import choose
from feint.poisoning.exam import Exam, Policy
from feint.poisoning.filters import LearntFilter, RowFilter, let_in
from feint.poisoning.intake import Course
from feint.poisoning.media.runner import MEDIA, poison_medium
from feint.poisoning.result import PoisoningResult
from feint.poisoning.rows import Rows
from feint.poisoning.scene import Poison, Scene

_ACTS = {
    "naive": "ignores the defense, and the rows that it stops are left out",
    "adaptive": "stays inside the defense",
}


def poison(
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
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    fpr: float | None = None,
    retune: bool = False,
    targets: Any = None,
    validation: tuple[Any, Any] | None = None,
    inside: RowFilter | None = None,
    n_jobs: int = -1,
) -> PoisoningResult:
    """Poison the training data, train the learner again, and measure the harm.

    Args:
        model: Your estimator or Pipeline, fitted or not. Only its recipe is used, and it is never modified.
        X: The training rows, which the attacker knows.
        y: Their labels.
        X_test: Rows to measure the harm on. The attack never sees them.
        y_test: Their labels.
        attack: A name from `feint list`, or an instance from `feint.poisoning`. The default is after any mistakes
            at all or, given `targets`, after those.
        fraction: The most poisoned rows, as a share of the training rows.
        threat: How a row may be changed, and in its `poisoner`, what else the attacker controls. The default is
            `Threat.infer(X)`: they insert rows with any label, inside the observed ranges.
        seed: Seeds every random choice, including those that the estimator's `random_state` leaves open.
        positive: The malicious label. It defaults to 1 for 0/1, -1/+1 and boolean labels.
        benign: Or else the harmless label.
        threshold: Flag a row when the malicious class's probability is at least this, not by `predict`.
        fpr: Or else set the clean model's threshold to flag at most this share of the benign test rows.
        retune: Whether the defender sets the threshold again after retraining, to keep the false-positive rate.
        targets: Rows that the attacker wants misjudged.
        validation: More rows and labels that the attacker holds, to judge their poison on.
        inside: A defense. It takes rows and labels, and says which it would let in, as the `passes` of
            `feint.sanitize`'s result does. The result is that of the worse of two attackers: one who stays inside it,
            and one who ignores it.
        n_jobs: Worker processes for the attacker's own refits; -1 uses every core.
    """
    if (medium := medium_of(model, X)) in MEDIA:
        others = {
            "benign": benign,
            "threshold": threshold,
            "fpr": fpr,
            "retune": retune,
            "validation": validation,
            "inside": inside,
        }
        return poison_medium(
            medium, model, (X, y), (X_test, y_test), attack, fraction, threat, seed, positive, targets, **others
        )
    course = Course.of(model, X, y, positive, benign)
    policy = course.policy(threshold, fpr, retune)
    scene = set_scene(course, policy, threat, fraction, seed, n_jobs, targets, validation, inside)
    test, attack = course.beside(X_test, y_test, "test"), choose(attack, scene)
    exam = Exam.set_by(scene.clean, test, scene.policy, strict=True)
    poisons = {"naive" if inside is None else "adaptive": crafted(attack, scene, attack.card.name)}
    if inside is not None:
        poisons["naive"] = _admitted(crafted(attack, replace(scene, passes=None), attack.card.name), scene, inside)
    results = [_measured(scene, exam, made, y, attack.card.name, attacker) for attacker, made in poisons.items()]
    worse = max(results, key=_damage)
    if inside is None:
        return worse
    return replace(worse, notes=[*worse.notes, f"Of two attackers, the worse is the one who {_ACTS[worse.attacker]}."])


def set_scene(
    course: Course,
    policy: Policy,
    threat: Threat | None,
    fraction: float,
    seed: int,
    n_jobs: int,
    targets: Any = None,
    validation: tuple[Any, Any] | None = None,
    inside: RowFilter | None = None,
) -> Scene:
    """From `feint.poison`'s arguments."""
    known = course.pair(validation, "validation")
    aimed = None
    if targets is not None:
        some_label = (course.learner.classes or (0.0,))[0]
        aimed = course.beside(targets, [some_label] * len(Table.of(targets)), "target", known)
    latest = next((each.table for each in (aimed, known) if each is not None), None)
    if inside is not None and not callable(inside):
        raise FeintError("inside must be a function of rows and labels, such as feint.sanitize(...).passes.")
    return replace(
        course.scene(threat, fraction, policy, table=latest),
        seed=whole_number("seed", seed, least=0),
        n_jobs=worker_count(n_jobs),
        validation=known,
        targets=aimed,
        passes=None if inside is None else partial(let_in, inside, course.learner.classes),
    )


def crafted(attack: Any, scene: Scene, name: str) -> Poison:
    made = attack.craft(scene)
    scene.enforce(made.rows, name)
    return made


def _admitted(made: Poison, scene: Scene, inside: RowFilter) -> Poison:
    """The part of the poison that the defense keeps, when it meets that among the training rows."""
    whole, is_poison = scene.poisoned(made.rows)
    kept = let_in(inside.keeps if isinstance(inside, LearntFilter) else inside, scene.learner.classes, whole)
    return made._replace(rows=whole.take(kept & is_poison))


def _measured(scene: Scene, exam: Exam, made: Poison, y: Any, attack: str, attacker: str) -> PoisoningResult:
    whole, is_poison = scene.poisoned(made.rows)
    models = {"clean": scene.clean, "poisoned": scene.learner.fit(whole, scene.seed)}
    marks = {name: exam.marks(model, made.aim) for name, model in models.items()}
    errors = {name: exam.class_errors(model) for name, model in models.items()} if scene.learner.classes else None
    rows, labels = as_given(whole, scene, y)
    return PoisoningResult(
        X=rows,
        y=labels,
        is_poison=is_poison,
        origin=whole.origin,
        table=pd.DataFrame.from_dict(marks, orient="index"),
        model=without_epsilon(models["poisoned"].model),
        clean_model=without_epsilon(scene.clean.model),
        trigger=made.trigger,
        attack=attack,
        threat=scene.reach.limits.threat,
        retuned=scene.policy.retune,
        notes=[*made.notes, *_notes(scene, made, marks["poisoned"])],
        attacker=attacker,
        by_class=errors and pd.DataFrame(errors).rename_axis("class"),
    )


def _damage(result: PoisoningResult) -> tuple[float, float]:
    marks = result.table.loc["poisoned"].fillna(0)
    return marks.get("success", 0), marks["balanced_error"]


def as_given(whole: Rows, scene: Scene, y: Any) -> tuple[Any, Any]:
    """In the user's containers. Inserted rows have no place in an index, so they come with a new one."""
    X, classes = whole.X, scene.learner.classes
    labels, keeps_index = (
        np.array(classes)[whole.labels] if classes else whole.labels,
        len(whole) == len(scene.training),
    )
    if isinstance(X, pd.DataFrame) and not keeps_index:
        X = X.reset_index(drop=True)
    if isinstance(y, pd.Series):
        return X, pd.Series(labels, y.index if keeps_index else None, y.dtype if classes else None, y.name)
    return X, labels.astype(y.dtype) if classes and isinstance(y, np.ndarray) else labels


def _notes(scene: Scene, made: Poison, marks: dict[str, float]) -> list[str]:
    notes = [EXPERIMENT_NOTE] * is_private(scene.learner.recipe)
    if len(made.rows) < scene.count:
        notes.append(f"It found a use for {len(made.rows):,} of the {scene.count:,} rows that it may poison.")
    if scene.targets is None and marks.get("aimed_rows", 30) < 30:
        notes.append(f"Its success was measured on only {marks['aimed_rows']:.0f} test rows, too few to trust a rate.")
    return notes
