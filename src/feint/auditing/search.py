"""The search of every malicious row, in pieces that can be kept, or done on other machines."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from feint.auditing.resuming import BY_ROW, Unconfirmed, confirmed, model_key
from feint.core.containers import take_rows
from feint.core.errors import DataError, ModelError, UnsupportedError
from feint.core.running import current_run, pieces
from feint.core.workers import Progress
from feint.evasion.exact.target import imported
from feint.evasion.gradients.driver import differentiable
from feint.evasion.job import Job
from feint.evasion.plan import run_attacks
from feint.evasion.queries.driver import space_of
from feint.evasion.runner import prepare, rule_breakers, try_attacks
from feint.models.refusals import REFUSED

_KEPT_VALUES, _FEWEST_KEPT = 2_000_000, 2000
_LEAST_PIECE, _PIECES = 250, 40
_BLOCK_VALUES, _MOST_BLOCK = 400_000, 5000


def kept_rows(rows: int, columns: int, seed: int) -> np.ndarray:
    """Those whose evasions are kept for the examples and the advice: all, unless they would fill the memory."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[: max(_KEPT_VALUES // columns, _FEWEST_KEPT)])


class _Block(NamedTuple):
    """Rows that are not kept."""

    source: Any


@dataclass(frozen=True)
class _Searcher:
    job: Job  # of the kept rows, with no budget unless the attacker has a single try
    budget: float | None
    attack: Any

    def __call__(self, piece: np.ndarray | _Block | Unconfirmed, progress: Progress | None = None) -> dict[str, Any]:
        """Without `progress` it is on a worker, which has one core. If the model fails, `partial` has the outcome."""
        if isinstance(piece, Unconfirmed):
            return confirmed(piece, self.job, self.budget, partial(self, progress=progress), progress)
        job = self._job_of(piece.source) if isinstance(piece, _Block) else self.job.variant(self.job.limits, piece)
        job.progress, job.n_jobs = progress or job.progress, job.n_jobs if progress else 1
        rows = np.arange(len(job.table)) if job.active is None else job.active
        failure = try_attacks(job, self.attack)
        if failure is None and self.budget is not None and job.access_used == "model":
            self._settle(job, rows[job.at_budget(self.budget)[rows] == "open"])
        outcome = {name: getattr(job, name)[rows] for name in BY_ROW}
        outcome |= {name: getattr(job, name) for name in ("attacks_run", "access_used", "repeats", "withdrawal")}
        outcome["notes"] = job.notes + [REFUSED] * job.met_refusals
        if isinstance(piece, _Block):
            outcome["rule_breakers"] = rule_breakers(job)
        else:
            assert job.table.levels == self.job.table.levels
            outcome |= {"best": job.best[rows[np.isfinite(job.upper[rows])]], "history": list(job.history.items())}
        if failure:
            failure.partial = outcome
            raise failure
        return outcome

    def _job_of(self, source: Any) -> Job:
        first = self.job
        settings = {name: getattr(first, name) for name in ("train", "queries", "seconds", "sequential", "repeats")}
        goal = first.goal.take(np.zeros(source.shape[0], dtype=np.int64))
        settings["reference"] = None if first.reference is None else first.reference.source
        job = prepare(goal, source, first.threat, seed=first.seed, n_jobs=first.n_jobs, **settings)
        job.effort, job.notes = first.effort, []
        return job

    def _settle(self, job: Job, undecided: np.ndarray) -> None:
        """The search with no budget gives the whole curve. This one decides the rows that it left open."""
        if len(undecided):
            settling = job.variant(job.limits.with_budget(self.budget), undecided)
            run_attacks(settling, self.attack)
            job.adopt(settling)
            job.notes += settling.notes
            job.attacks_run += settling.attacks_run
            job.prove(undecided, settling.lower[undecided])


@dataclass
class Searched:
    """By malicious row."""

    kept: np.ndarray
    missed: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    queries_used: np.ndarray
    methods: np.ndarray
    rule_breakers: list[int] = field(default_factory=list)
    failure: ModelError | None = None

    @classmethod
    def of(
        cls, job: Job, source: Any, malicious: np.ndarray, kept: np.ndarray, attack: Any, progress: Progress
    ) -> Self:
        """`job` has the kept rows, and comes back with their evasions. The pieces depend on the rows alone."""
        count, budget = len(malicious), job.threat.budget
        # An attacker with no access has one try, so they must know their budget when they choose it.
        job.limits = job.limits.with_budget(budget if job.threat.access == "none" else None)
        _fix_categories(job)
        bounds = np.zeros(count), np.full(count, np.inf)
        found = cls(kept, np.zeros(count, bool), *bounds, np.zeros(count, np.int64), np.full(count, "", object))
        found.rule_breakers = kept[rule_breakers(job)].tolist()
        own = _cut(np.arange(len(kept)), max(_LEAST_PIECE, len(kept) // _PIECES))
        size = int(np.clip(_BLOCK_VALUES // len(job.table.names), _LEAST_PIECE, _MOST_BLOCK))
        parts = own + _cut(np.setdiff1d(np.arange(count), kept), size)

        journal, (suffix, is_same) = current_run().journal, model_key(job, current_run())
        keys = [f"evasion {i}{suffix}" for i in range(len(parts))]

        def item(number: int) -> np.ndarray | _Block | Unconfirmed:
            if number >= len(own):
                return _Block(take_rows(source, malicious[parts[number]]))
            stored = journal.get(keys[number]) if journal and not is_same else None
            return Unconfirmed(parts[number], stored) if stored else parts[number]

        def here(numbers: list[int]) -> Any:
            for number in numbers:
                in_hand[:] = [number]
                yield searcher(item(number), progress)

        searcher, in_hand = _Searcher(job, budget, attack), list[int]()
        # Such a model's answers depend on what it was asked before, or it has one limit on the rate for all.
        stays = job.sequential or job.detector.wavers or getattr(job.detector, "is_served", False)
        stays |= hasattr(job.detector, "proto")  # a session of ONNX Runtime cannot be sent
        try:
            for number, outcome, origin in pieces(None if stays else searcher, item, keys, here, restore=is_same):
                found._take(job, parts[number], outcome, replay=origin == "journal")
                progress(0 if origin == "here" else len(parts[number]))
        except UnsupportedError:
            raise
        except ModelError as error:
            if in_hand and error.partial:
                found._take(job, parts[in_hand[0]], error.partial, replay=False)
            else:
                job.notes.append("The run stopped early, because the model failed. Rows not reached are undecided.")
            found.failure = error
        # Pieces finish in any order.
        job.notes, found.rule_breakers = sorted(set(job.notes)), sorted(found.rule_breakers)
        return found

    def update(self, job: Job) -> None:
        for name in BY_ROW:
            getattr(self, name)[self.kept] = getattr(job, name)
        if job.withdrawal:
            self.lower[:] = 0

    def _take(self, job: Job, rows: np.ndarray, outcome: dict[str, Any], replay: bool) -> None:
        """`rows` are the job's if the outcome has their evasions, and else positions among all."""
        job.notes += outcome["notes"]
        job.attacks_run += outcome["attacks_run"]
        job.note_access(outcome["access_used"])
        job.repeats = job.repeats or outcome["repeats"]
        if outcome["withdrawal"]:
            job.withdraw_proofs(outcome["withdrawal"])
        for name in BY_ROW:
            getattr(job if "best" in outcome else self, name)[rows] = outcome[name]
        if "best" not in outcome:
            self.rule_breakers += rows[outcome["rule_breakers"]].tolist()
            return
        rows = rows[np.isfinite(outcome["upper"])]
        job.best[rows], job.history = outcome["best"], job.history | dict(outcome["history"])
        is_steady = (job.repeats or 1) == 1
        if not (replay and is_steady and len(rows := rows[~job.missed[rows]])):
            return
        if not (job.replay(rows, job.best[rows])[0] & job.is_valid(rows, job.best[rows])).all():
            raise DataError(
                "The checkpoint holds evasions that now fail, so the model has changed. Delete the checkpoint, or give "
                "another folder."
            )


def _cut(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.array_split(rows, math.ceil(len(rows) / size)) if len(rows) else []


def _fix_categories(job: Job) -> None:
    """Attacks add the model's and the reference rows' as they go, and every piece must number them alike."""
    if not job.table.levels:
        return
    for learn in (imported, differentiable) if job.threat.access == "model" else ():
        with suppress(UnsupportedError):
            learn(job)
    space_of(job)
