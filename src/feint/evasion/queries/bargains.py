"""Feint's search of a table by scores: learn what each single move buys, and combine the best bargains."""

import numpy as np

from feint.core.table import differs
from feint.evasion.queries.pruning import Pruner
from feint.evasion.queries.seat import Asking, Reply, Seat
from feint.evasion.queries.tactics import find_start

_NEW, _SPLIT, _AGAIN, _OFFERS, _DRAWS = 32, 20, 24, 24, 96  # moves and combinations in one turn
_OPENING_SHARE, _CLOSING_SHARE = 0.08, 0.15  # of the queries, for the search by decisions
_PATIENCE = 5

# `gain` is the fall in margin when the move was last tried, and `floor` the price of a shorter one that gained less.
_MOVE = np.dtype([("column", np.int64), *((name, np.float64) for name in ("value", "price", "gain", "floor"))])


class Bargains:
    """Each turn tries single moves from a base, offers combinations of those that gained, and moves the base."""

    def __init__(self, seat: Seat) -> None:
        self.seat, self.pruner = seat, Pruner(seat)
        self.moves = np.empty(0, _MOVE)  # in order of column
        self.offered: set[bytes] = set()
        rises, falls = (
            np.flatnonzero(self.pruner.slides & room) for room in (seat.high > seat.row, seat.low < seat.row)
        )
        self.rays, self.sides = np.append(rises, falls), np.repeat([1.0, -1.0], [len(rises), len(falls)])
        self.tries = np.zeros(len(self.rays))
        self.need = 1.0  # the row's own margin

    @property
    def reach(self) -> float:
        """The most that a move worth trying can cost."""
        return (
            self.seat.cost
            if self.seat.cost < np.inf
            else (4 * self.seat.radius + 1) * 2.0 ** min(self.tries.sum() / (8 * len(self.rays) + 1), 20)
        )

    def search(self) -> Asking:
        seat, pruner = self.seat, self.pruner
        if len(crowd := (yield from pruner.open(_OPENING_SHARE * seat.queries + 8))):
            yield from pruner.prune(crowd[0])
        base, margin, stale, turn = seat.row, (yield seat.row[None]).margins[0], 0, 0
        self.need = max(margin, 1e-9) if np.isfinite(margin) else 1.0
        while seat.used < (1 - _CLOSING_SHARE) * seat.queries - 60 or not seat.finds:
            before, sweeps = seat.cost, turn < 2 and len(self.rays) < seat.queries / 5
            singles = yield from self._measure(base, margin, _NEW + len(self.rays) * sweeps)
            base, margin = self._best_buy([singles, (yield self._combine())], base, margin)
            stale, turn = 0 if seat.cost < 0.99 * before else stale + 1, turn + 1
            if not seat.finds and turn % 2 == 0:
                yield from find_start(seat, 60)
            if seat.finds and stale % _PATIENCE == _PATIENCE - 1:
                base = seat.row if seat.random.random() < 0.5 else seat.best
                margin = (yield base[None]).margins[0]
        yield from pruner.finish(seat.best[None])

    def undercut(self, turns: int) -> Asking:
        """Look only for an evasion under the seat's cost, which is known beforehand, for a few turns."""
        base, margin = self.seat.row, (yield self.seat.row[None]).margins[0]
        self.need = max(margin, 1e-9) if np.isfinite(margin) else 1.0
        for turn in range(turns):
            singles = yield from self._measure(base, margin, _NEW * (1 + 3 * (turn == 0)))
            base, margin = self._best_buy([singles, (yield self._combine())], base, margin)

    def _untried(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Columns and values: along the rays that were tried least, and to other categories and blanks."""
        seat, random, pruner = self.seat, self.seat.random, self.pruner
        least = np.where(pruner.sized, pruner.hair / np.where(pruner.sized, seat.scale, 1), seat.space.limits.weight)
        order = np.argsort(self.tries + random.random(len(self.rays)))
        rays = order[least[self.rays[order]] < self.reach][:count]
        # A ray's first move is a long one, which shows whether there is anything to gain along it.
        columns, sizes = self.rays[rays], 2 ** (-8 * random.random(len(rays)) * np.minimum(self.tries[rays] + 0.3, 1))
        self.tries[rays] += 1
        lengths = np.where(
            pruner.sized[columns], sizes * self.reach * seat.scale[columns], sizes**0.5 * seat.span[columns]
        )
        values = seat.row[columns] + self.sides[rays] * np.maximum(lengths, pruner.hair[columns])
        if not seat.space.choices and not seat.space.listed and not seat.has_missing_moves:
            return columns, values
        others = seat.project(np.vstack([seat.wild(4), pruner.guesses(2)]))
        prices = seat.prices(others)
        jumps = ~pruner.slides | np.isnan(others)
        jumps[:, list(seat.space.listed)] = True
        which = np.nonzero(jumps & differs(seat.row, others) & (prices < self.reach))
        return np.append(columns, which[1]), np.append(values, others[which])

    def _worth_another_look(self, in_use: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The moves to measure again, and among them or those in use, the ones to try shorter."""
        moves, seat, reach = self.moves, self.seat, self.reach
        columns, gains, doubt = moves["column"], np.maximum(moves["gain"], 0), moves["price"] - moves["floor"]
        step_price = self.pruner.step[columns] / np.maximum(seat.scale[columns], 1e-300)
        doubt = doubt * (self.pruner.sized[columns] & (doubt > np.maximum(1.01 * step_price, 0.004 * reach)))
        luck = seat.random.lognormal(0, 0.7, (2, len(moves)))
        urge = gains / (moves["floor"] + 0.3 * doubt + 0.05 * reach) * np.sqrt(doubt) * (1 + 2 * in_use) * luck[0]
        split = np.argsort(-urge)[: min(_SPLIT, np.count_nonzero(urge))]
        again = np.union1d(np.argsort(-gains / (moves["price"] + 0.02 * reach) * luck[1])[:_AGAIN], split)
        return again[~in_use[again]], split

    def _measure(self, base: np.ndarray, margin: float, count: int) -> Asking:
        """Try, one at a time from the base: undoing its moves, known moves again, shorter ones, and new ones."""
        seat, moves, held = self.seat, self.moves, np.flatnonzero(differs(self.seat.row, base))
        in_use = ~differs(moves["value"], base[moves["column"]])
        again, split = self._worth_another_look(in_use)
        parents, origins = moves[split], seat.row[moves["column"][split]]
        halfway = (1 + parents["floor"] / np.maximum(parents["price"], 1e-300)) / 2
        shares = np.where(parents["floor"] > 0, halfway, seat.random.choice([0.5, 0.3, 0.1], len(split)))
        columns, values = self._untried(count)
        columns = np.concatenate([held, moves["column"][again], parents["column"], columns])
        values = np.concatenate(
            [seat.row[held], moves["value"][again], origins + (parents["value"] - origins) * shares, values]
        )
        points, entries = np.tile(base, (len(columns), 1)), (np.arange(len(columns)), columns)
        points[entries] = values
        reply = yield points

        tried, without = np.zeros(len(columns), _MOVE), np.full(len(base), margin)
        without[held] = reply.margins[: len(held)]
        tried["column"], tried["value"], tried["price"] = (
            columns,
            reply.points[entries],
            seat.prices(reply.points)[entries],
        )
        undone, repeated, shorter, new = np.split(tried, np.cumsum([len(held), len(again), len(split)]))
        undone["value"], undone["price"] = base[held], seat.prices(base[None])[0, held]
        with np.errstate(invalid="ignore"):
            gains = without[columns] - np.append(np.full(len(held), margin), reply.margins[len(held) :])
        tried["gain"] = np.where(np.isfinite(gains), gains, 0)
        moves["gain"][again] = repeated["gain"]
        moves["gain"][in_use] = undone["gain"][np.searchsorted(held, moves["column"][in_use])]
        # A shorter move that gains as much replaces the longer. One that gains less shows where the step lies.
        replaced = (shorter["gain"] >= moves["gain"][split]) & (shorter["price"] < parents["price"]) & ~in_use[split]
        shorter["floor"], moves["gain"][split[replaced]] = parents["floor"], 0
        moves["floor"][split] = np.where(shorter["price"] > 0, shorter["price"], parents["price"])
        self._keep(np.concatenate([moves, shorter, new, undone]), base)
        return reply

    def _keep(self, moves: np.ndarray, base: np.ndarray) -> None:
        """Only the first record of each move, and only of moves that are affordable, and useful or in use."""
        moves = moves[np.lexsort([moves["value"], moves["column"]])]
        columns, values, first = moves["column"], moves["value"], np.ones(len(moves), dtype=bool)
        first[1:] = (columns[1:] != columns[:-1]) | differs(values[1:], values[:-1])
        useful = ((moves["gain"] > 0) | ~differs(values, base[columns])) & differs(values, self.seat.row[columns])
        self.moves = moves[first & useful & (moves["price"] < 1.001 * self.reach)]

    def _combine(self) -> np.ndarray:
        """Rows that cost less than the best evasion, and whose moves promise most if their gains add up."""
        seat, random, moves, target = self.seat, self.seat.random, self.moves, 0.98 * self.reach
        if len(moves) == 0:
            return seat.wild(2)
        costs = np.minimum(moves["price"] / target, 2) ** self.pruner.power + 1e-9
        starts = np.diff(moves["column"], prepend=-1) > 0
        firsts, owner, draws = np.flatnonzero(starts), np.cumsum(starts) - 1, np.arange(_DRAWS)[:, None]
        # Each draw shakes the gains, prices the cost at random, and picks each column's most profitable move.
        gains = (
            moves["gain"]
            * np.exp(1.2 * random.random((_DRAWS, 1)) * random.standard_normal((_DRAWS, len(firsts))))[:, owner]
        )
        profit = gains - self.need * 2 ** random.uniform(-5, 1, (_DRAWS, 1)) * costs
        is_best = profit == np.maximum.reduceat(profit, firsts, axis=1)[:, owner]
        picks = np.maximum.reduceat(is_best * np.arange(len(moves)), firsts, axis=1)
        picks = picks[draws, np.argsort(-gains[draws, picks] / costs[picks], axis=1)]
        taken = moves["gain"][picks] > 0
        for _ in range(3):  # pass over a few that do not fit, before stopping at the next
            over = (np.cumsum(costs[picks] * taken, axis=1) > 1) & taken
            taken &= ~(over & (np.cumsum(over, axis=1) == 1))
        taken &= np.cumsum(costs[picks] * taken, axis=1) <= 1
        order = np.unique(-np.round((moves["gain"][picks] * taken).sum(axis=1) / self.need, 9), return_index=True)[1]
        points, (at, place) = np.tile(seat.row, (len(order), 1)), np.nonzero(taken[order])
        points[at, moves["column"][picks[order[at], place]]] = moves["value"][picks[order[at], place]]
        fresh = [i for i in range(len(points)) if points[i].tobytes() not in self.offered][:_OFFERS]
        self.offered |= {points[i].tobytes() for i in fresh}
        return points[fresh] if fresh else self.pruner.capped(seat.wild(2), target / 4)

    def _best_buy(self, replies: list[Reply], base: np.ndarray, margin: float) -> tuple[np.ndarray, float]:
        """The row just tried with the best margin for its cost."""
        points, costs, _, margins = (np.concatenate(parts) for parts in zip(*replies, strict=True))
        share = costs / self.reach
        merit = margins + self.need * (0.15 * share + 0.3 * np.maximum(share - 1, 0))
        return (points[merit.argmin()], margins[merit.argmin()]) if np.isfinite(merit).any() else (base, margin)
