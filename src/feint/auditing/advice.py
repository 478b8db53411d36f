"""What to protect: the attack run again, with columns taken away from the attacker or their costs changed."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from feint.core.limits import Limits, within
from feint.core.record import Advice, Outcome
from feint.core.table import differs
from feint.evasion.job import Job
from feint.evasion.plan import run_attacks

_ROWS, _SLOW_ROWS = 250, 60
_WORK = 2e6
_MOST_COLUMNS, _PLAN_LENGTH, _TRIES_A_ROUND, _MAIN_COLUMNS = 100, 5, 8, 4


class Adviser:
    """Works on a sample. Every evasion found is remembered, so a row is searched only when all of its are ruled out."""

    def __init__(self, job: Job, budget: float, outcomes: np.ndarray) -> None:
        self.job, self.budget, self.limits = job, budget, job.limits.with_budget(budget)
        most = _SLOW_ROWS if len(job.limits.rules) or len(job.detector.classes) > 2 else _ROWS
        self.sample = np.sort(np.random.default_rng(job.seed).permutation(len(outcomes))[:most])
        self.baseline = {row: str(outcomes[row]) for row in self.sample.tolist()}
        self.known: dict[int, list[frozenset[int]]] = {row: [] for row in self.baseline}
        self._remember(job, self._with("evaded", self.baseline))

    def advise(self) -> Advice:
        used = self._stakes([], self.baseline)
        singles = {j: self._freeze([j], self.baseline) for j, _ in used.most_common(_MOST_COLUMNS)}
        ranked = sorted(singles, key=lambda j: -len(self._with("proved_safe", singles[j])))
        main = [j for j, _ in self._everywhere().most_common(_MAIN_COLUMNS)]
        return Advice(
            rows=len(self.sample),
            budget=self.budget,
            baseline=self._outcome([], self.baseline),
            frozen=[self._outcome([j], singles[j]) for j in ranked],
            plan=self._plan(ranked[:1], singles[ranked[0]]) if ranked else [],
            repriced=[self._outcome([j], self._reprice(j, factor), factor) for j in main for factor in (0.5, 2.0)],
        )

    def _plan(self, columns: list[int], states: dict[int, str]) -> list[Outcome]:
        plan = [self._outcome(columns, states)]
        while len(columns) < _PLAN_LENGTH and (stakes := self._stakes(columns, states)):
            # Where no one column helps, the most used goes first, since it may help together with the next.
            best, best_states, best_gain = -1, states, -1
            for j, at_stake in stakes.most_common(_TRIES_A_ROUND):
                if at_stake > best_gain:
                    trial = self._freeze([*columns, j], states)
                    gain = len(self._with("proved_safe", trial)) - len(self._with("proved_safe", states))
                    best, best_states, best_gain = (
                        (j, trial, gain) if gain > best_gain else (best, best_states, best_gain)
                    )
            columns, states = [*columns, best], best_states
            plan.append(self._outcome(columns, states))
        while (
            plan
            and plan[-1].proved_safe <= (plan[-2] if len(plan) > 1 else self._outcome([], self.baseline)).proved_safe
        ):
            plan.pop()
        return plan

    def _stakes(self, frozen: Sequence[int], states: dict[int, str]) -> Counter[int]:
        """For each column, the rows that would lose every known evasion if it were frozen too."""
        stakes: Counter[int] = Counter()
        for row in self._with("evaded", states):
            left = [used for used in self.known[row] if used.isdisjoint(frozen)]
            stakes.update(sorted(frozenset.intersection(*left) or left[-1]))
        return stakes

    def _everywhere(self) -> Counter[int]:
        """How often each column is in a cheapest evasion, within the budget or not."""
        rows = self.sample[np.isfinite(self.job.upper[self.sample])]
        return Counter(np.nonzero(differs(self.job.numbers(rows), self.job.best[rows]))[1].tolist())

    def _freeze(self, columns: list[int], states: dict[int, str]) -> dict[int, str]:
        rows = [
            row for row in self._with("evaded", states) if not any(used.isdisjoint(columns) for used in self.known[row])
        ]
        variant, found = self._search(self.limits.frozen(columns), rows)
        self._remember(variant, self._with("evaded", found))
        return states | found

    def _reprice(self, column: int, factor: float) -> dict[int, str]:
        job, limits = self.job, self.limits.repriced([column], factor)
        if factor < 1:
            rows = np.array(
                self._with("proved_safe", self.baseline) + self._with("open", self.baseline), dtype=np.int64
            )
            doubtful = within(job.lower[rows] * factor, self.budget)
        else:
            rows = np.array(self._with("evaded", self.baseline), dtype=np.int64)
            doubtful = ~within(limits.cost(job.numbers(rows), job.best[rows]), self.budget)
        return self.baseline | self._search(limits, rows[doubtful].tolist())[1]

    def _search(self, limits: Limits, rows: list[int]) -> tuple[Job, dict[int, str]]:
        if not rows:
            return self.job, {}
        variant = self.job.variant(limits, np.array(sorted(rows)))
        run_attacks(variant, work=_WORK)
        outcomes = variant.at_budget(self.budget)
        return variant, {row: str(outcomes[row]) for row in rows}

    def _remember(self, job: Job, rows: list[int]) -> None:
        for row in rows:
            self.known[row].append(frozenset(np.flatnonzero(differs(job.table.numbers[row], job.best[row])).tolist()))

    def _outcome(self, columns: list[int], states: dict[int, str], factor: float | None = None) -> Outcome:
        proved, undecided = (len(self._with(name, states)) / len(states) for name in ("proved_safe", "open"))
        names = [str(self.job.table.names[j]) for j in columns]
        return Outcome(columns=names, proved_safe=proved, open=undecided, cost_factor=factor)

    @staticmethod
    def _with(outcome: str, states: dict[int, str]) -> list[int]:
        return [row for row, state in states.items() if state == outcome]
