"""The default attack on availability: tries several strategies on the attacker's own copy of the learner."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Protocol

import numpy as np

from feint.core.cards import Card, poisoning_card
from feint.core.workers import spread
from feint.poisoning.bilevel import Bilevel
from feint.poisoning.exam import Exam
from feint.poisoning.extremes import Extremes
from feint.poisoning.flips import RandomFlips, SelectiveFlips
from feint.poisoning.flood import Flood, neighbourhood
from feint.poisoning.rows import Rows
from feint.poisoning.scene import Poison, Scene
from feint.poisoning.svm_gradient import SvmGradient

_PARTS, _CLASSES = 3, 2
_FLOODS = ((0.03, 1), (0.08, 3))  # softness and blur: for doubtful rows, and for one cluster


class Strategy(Protocol):
    def craft(self, scene: Scene) -> Poison: ...


@dataclass(frozen=True)
class Rehearsed:
    """Each strategy's poison is trained on without a third of the training rows, and judged on those.

    The harm that counts is the mean of the classes' error rates, so that a rare class is not overlooked.
    """

    card: ClassVar[Card] = poisoning_card(
        "rehearsed",
        "Tries floods of copies, extreme rows and gradients on the learner, and uses the worst",
        "availability",
        "Feint's own, after Koh, Steinhardt and Liang (2022)",
    )

    def obstacle(self, scene: Scene) -> str | None:
        return None

    def craft(self, scene: Scene) -> Poison:
        return self.rehearse(scene)[1]

    def rehearse(self, scene: Scene) -> tuple[Strategy, Poison]:
        strategies, bulk = _strategies(scene), scene.learner.bulk()
        held = np.zeros(len(scene.training), dtype=bool)
        if (judged := scene.validation) is None:
            held = scene.training.parts(_PARTS, scene.random("rehearsal")) == 0
            judged = scene.training.take(held)
        if not _can_judge(scene, judged):
            held, judged = held & False, scene.training
        # Only a threshold needs a clean model of its own.
        is_set = scene.policy.fpr is None and not scene.policy.retune
        fit = partial(bulk.fit, scene.training.take(~held), scene.seed)
        clean = scene.clean if is_set else scene.once("rehearsal's clean model", fit)
        trial = partial(_trial, replace(scene, learner=bulk), held, Exam.set_by(clean, judged, scene.policy))
        trials = spread(trial, strategies, scene.n_jobs, scene.clean.seconds)
        best = int(np.argmax([harm for harm, _ in trials]))
        return strategies[best], trials[best][1]._replace(notes=(f"It chose {_describe(strategies[best], scene)}.",))


def _strategies(scene: Scene) -> list[Strategy]:
    strategies: list[Strategy] = [each for each in (Bilevel(), SvmGradient()) if each.obstacle(scene) is None]
    if not (classes := scene.learner.classes):
        return [*strategies, SelectiveFlips(), RandomFlips()]
    labels = scene.training.labels
    doubt = np.bincount(labels, 1 - neighbourhood(scene).beliefs[np.arange(len(labels)), labels]) / np.bincount(labels)
    touchable = np.bincount(labels[scene.permitted], minlength=len(classes)) > 0
    doubt += touchable * scene.poisoner.labels + (0 if scene.policy.malicious is None else scene.policy.malicious)
    splits = hasattr(scene.clean.learner.last_step, "max_depth")
    for source in np.argsort(-doubt, kind="stable")[:_CLASSES].tolist():
        strategies += [Flood(source, *shape) for shape in _FLOODS]
        strategies += [Flood(source, *_FLOODS[0], unnoticed=True)] * (scene.passes is not None)
        strategies += [] if splits else [Extremes(source), SelectiveFlips(source=classes[source])]
    return strategies


def _can_judge(scene: Scene, rows: Rows) -> bool:
    malicious = scene.policy.malicious
    return len(rows) > 0 and (malicious is None or not malicious[rows.labels].all())


def _trial(scene: Scene, held: np.ndarray, exam: Exam, strategy: Strategy) -> tuple[float, Poison]:
    poison = strategy.craft(scene)
    if len(poison.rows) == 0:
        return -math.inf, poison
    whole, _ = scene.poisoned(poison.rows)
    model = scene.learner.fit_part(whole.take(~held[whole.origin]), scene.training, scene.seed)
    return exam.marks(model)["balanced_error"], poison


def _describe(strategy: Strategy, scene: Scene) -> str:
    if isinstance(strategy, Flood | Extremes):
        return strategy.describe(scene)
    return f"the {strategy.card.name} attack"  # type: ignore[attr-defined]
