"""The model as an attacker meets it: one answer for each query, and only the kind that their access grants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feint.evasion.job import Job

_FLOOR = 1e-7  # under this a probability is as good as none


class Oracle:
    def __init__(self, job: Job, scores: bool) -> None:
        self.job, self.scores = job, scores

    @property
    def skips_refused(self) -> bool:
        """Until the model's domain is known, a refusal is an error, so that the driver can go and learn it."""
        return self.job.sequential or "domain" in self.job.cache

    def ask(self, rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each point evades in its row's place, and its margin. One that the model refuses does not evade."""
        job, goal = self.job, self.job.goal
        if job.sequential and len(rows) > 1:
            answers = [self.ask(rows[i : i + 1], points[i : i + 1]) for i in range(len(rows))]
            return np.concatenate([evades for evades, _ in answers]), np.concatenate([margin for _, margin in answers])
        if not self.scores:
            evades, refused = self._decide(goal.classes_given, rows, points)
            return evades & ~refused, np.full(len(rows), np.inf)
        scores = np.zeros((len(rows), len(job.detector.classes)))
        refused = self._fill(job.detector.scores, rows, points, scores)
        evades, margins = self._judge(scores, goal.leave[rows])
        # A model with a memory would count a second question as another query.
        if goal.threshold is None and not (job.detector.decides_by_scores or job.sequential):
            evades, undecided = self._decide(job.detector.decisions, rows, points)
            refused = refused | undecided
        return evades & ~refused, np.where(refused, np.inf, margins)

    def _decide(
        self, question: Callable[[Any], np.ndarray], rows: np.ndarray, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether the class given to each point meets the goal, and whether the model refused the point."""
        goal, given = self.job.goal, np.zeros(len(rows), dtype=np.int64)
        refused = self._fill(question, rows, points, given)
        return goal.met(given, goal.leave[rows]), refused

    def _fill(
        self, question: Callable[[Any], np.ndarray], rows: np.ndarray, points: np.ndarray, answers: np.ndarray
    ) -> np.ndarray:
        if self.skips_refused:
            return self.job.ask(question, rows, points, answers)
        answers[:] = question(self.job.table.rebuild(rows, points))
        return np.zeros(len(rows), dtype=bool)

    def _judge(self, scores: np.ndarray, leave: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        job, goal = self.job, self.job.goal
        if goal.threshold is None:
            return goal.met(job.detector.decisions_from(scores), leave), self._lead(scores, leave)
        evades, suspicion = goal.met(goal.classes_at(scores), leave), goal.suspicion(scores)
        # Boosting adds up on the scale of logits, where its small gains are not lost near a probability of 1.
        margins = (
            _stretched(suspicion) - _stretched(np.array(goal.threshold))
            if 0 < goal.threshold < 1
            else suspicion - goal.threshold
        )
        return evades, np.where((leave == goal.positive) | (goal.positive is None), margins, -margins)

    def _lead(self, scores: np.ndarray, leave: np.ndarray) -> np.ndarray:
        """How far the classes to be left are ahead of those to be reached."""
        goal = self.job.goal
        scores = np.log(np.maximum(scores, 0) + _FLOOR) if goal.detector.gives_probabilities else scores
        classes = np.arange(scores.shape[1])
        wanted = classes != leave[:, None] if goal.benign is None else classes == goal.benign
        return np.where(wanted, -np.inf, scores).max(axis=1) - np.where(wanted, scores, -np.inf).max(axis=1)


def _stretched(scores: np.ndarray) -> np.ndarray:
    """The logit from 0 to 1, carried on in a straight line for scores that turn out not to be probabilities."""
    inside = np.clip(scores, 0, 1)
    return np.log((inside + _FLOOR) / (1 - inside + _FLOOR)) + scores - inside
