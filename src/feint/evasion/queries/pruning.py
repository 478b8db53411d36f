"""Feint's search of a table by decisions: overshoot with many small moves, then take back all that can go."""

from functools import cached_property

import numpy as np

from feint.core.table import differs
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import find_start, together

_CROWD, _MOST_CHAINS, _QUERIES_A_CHAIN = 12, 8, 400
_OPENING_SHARE, _SWAP_SHARE = 0.12, 0.3
_DOUBT = 0.04  # while exploring, a move is shortened until this share of the total cost is in doubt


class Pruner:
    def __init__(self, seat: Seat) -> None:
        limits = seat.space.limits
        self.seat, self.row, self.step = seat, seat.row, limits.step
        self.power = {"l2": 2, "linf": 8}.get(seat.norm, 1)  # to which prices are raised, so that they add up
        self.slides = seat.space.ordered & (seat.scale > 0)
        self.sized = self.slides & ~limits.switches & (limits.weight > 0)  # a shorter move is cheaper
        self.sized_fills = (
            seat.fillable & ~np.isnan(limits.fill_origin) & (limits.weight > 0)
        )  # and so is a smaller one
        self.proven = np.tile(seat.row, (2, 1))  # down and up: each column's last value that an evasion needed

    @cached_property
    def hair(self) -> np.ndarray:
        """By column: the smallest move that a model working in float32 is sure to notice."""
        return np.where(self.step > 0, self.step, np.maximum(1.3e-7 * np.abs(self.row), 2e-35))

    def search(self) -> Asking:
        crowd = yield from self.open(_OPENING_SHARE * self.seat.queries)
        yield from self.finish(crowd if len(crowd) else (yield from find_start(self.seat)))

    def finish(self, crowd: np.ndarray) -> Asking:
        """Spend the remaining queries on some evasions."""
        seat, left = self.seat, self.seat.queries - self.seat.used
        stop, chains = seat.used + 0.97 * left - 25, int(np.clip(left / _QUERIES_A_CHAIN, 1, _MOST_CHAINS))
        yield from together(self._explore(crowd[i % len(crowd)], stop) for i in range(chains))
        for doubt in (0.02, 1e-3, 1e-6):
            point = seat.best.copy()
            prices = self._prices(point)
            for j in np.argsort(-prices)[: np.count_nonzero(prices)].tolist():
                yield from self._shorten(point, j, doubt * seat.cost, wary=True)

    def open(self, most: float) -> Asking:
        """Find evasions, and breed them to need ever smaller moves of any one column. Returns the last to evade."""
        seat, random, stop, width = self.seat, self.seat.random, self.seat.used + most, len(self.row)
        signs = np.vstack([-np.ones(width), np.ones(width), random.choice([-1, 1], (4, width))])
        nudged = np.where(self.slides & (self.step == 0), self.row + signs * self.hair, self.row)
        reply = yield np.vstack([nudged, seat.filled]) if seat.fillable.any() else nudged
        crowd = reply.points[reply.evades] if reply.evades.any() else (yield from find_start(seat, most))
        if len(crowd) == 0 or seat.norm == "l0":
            return crowd
        cap, ratio = float(seat.prices(crowd).max(axis=1).min()), 0.25
        while seat.used < stop and ratio < 0.9 and cap > 0:
            parents = crowd[random.integers(len(crowd), size=_CROWD)]
            swap = random.random(parents.shape) < random.choice([0.05, 0.2, 0.6], (_CROWD, 1))
            swap |= (parents == self.row) & (random.random((_CROWD, 1)) < 0.5)
            swap[0] = False
            reply = yield self.capped(np.where(swap, self.guesses(_CROWD), parents), cap * ratio)
            if reply.evades.any():
                crowd, cap = reply.points[reply.evades], cap * ratio
            else:
                ratio **= 0.75
        return crowd[np.argsort(seat.costs(crowd), kind="stable")]

    def capped(self, points: np.ndarray, caps: np.ndarray | float) -> np.ndarray:
        """Points with each column's move cut down to a price, or dropped if it cannot be made smaller."""
        seat, moves, steps = self.seat, points - self.row, np.where(self.step > 0, self.step, 1)
        reach = np.where(self.sized, caps * np.where(self.sized, seat.scale, 1), np.inf)
        reach = np.where(self.step > 0, np.floor(reach / steps + 1e-9) * steps, reach)
        if self.sized_fills.any():
            limits = seat.space.limits
            room = caps * limits.unit / np.where(self.sized_fills, limits.weight, 1)
            points = np.where(self.sized_fills, np.clip(points, seat.filled - room, seat.filled + room), points)
        points = seat.project(np.where(np.abs(moves) > reach, self.row + np.copysign(reach, moves), points))
        return np.where(seat.prices(points) > caps * 1.001, self.row, points)

    def guesses(self, count: int) -> np.ndarray:
        """Far values for each column: mostly on the side of some reference row, and else on either."""
        seat, random, shape = self.seat, self.seat.random, (count, len(self.row))
        points = self.row + np.copysign(seat.span, random.random(shape) - 0.5)
        seat.draw_categories(points)
        if len(known := seat.lookalikes):
            benign = known[(len(known) * random.random(count) ** 2).astype(int)]
            far = np.where(self.slides & ~np.isnan(benign), self.row + np.sign(benign - self.row) * seat.span, benign)
            points = np.where(random.random(shape) < np.where(benign == self.row, 0.3, 0.6), far, points)
        if seat.has_missing_moves:
            points = np.where(random.random(shape) < np.where(seat.fillable, 0.6, 0.2), seat.wild(count), points)
        return points

    def prune(self, point: np.ndarray, new: np.ndarray | bool = True, ceiling: float = np.inf) -> Asking:
        """Drop the moves that can go, and shorten the rest. `new` ones go first: in groups, and the dearest first.

        Gives up, returning None, once the moves that must stay cost more than the ceiling.
        """
        seat, point, prices = self.seat, point.copy(), self._prices(point)
        order = np.argsort(-prices * seat.random.uniform(0.5, 1, len(prices)))
        queue, old = (order[(differs(self.row, point) & which)[order]].tolist() for which in (new, np.logical_not(new)))
        size, kept = max(len(queue) / 4, 1), (prices[old] ** self.power).sum()
        while queue:
            group = queue[: int(size)]
            if (yield (trial := self._without(point, group))[None]).evades[0]:
                point, queue, size = trial, queue[len(group) :], size * 1.3
            elif len(group) > 1:
                size = len(group) / 2
            else:
                j = queue.pop(0)
                yield from self._shorten(point, j, 2 * _DOUBT * min(seat.cost, ceiling))
                self.proven[int(point[j] > self.row[j]), j] = point[j]
                size, kept = max(len(queue) / 6, 1), kept + self._prices(point)[j] ** self.power
                if kept > ceiling**self.power:
                    return None
        for j in old:
            if (yield (trial := self._without(point, [j]))[None]).evades[0]:
                point = trial
            else:
                yield from self._shorten(point, j, _DOUBT * seat.cost, wary=True)
        return point

    def _explore(self, start: np.ndarray, stop: float) -> Asking:
        """Give up part of an evasion, make up for it with many cheaper moves, and prune."""
        seat, point = self.seat, (yield from self.prune(start))
        stuck, before = 0, np.inf
        while seat.used < stop:
            # A chain keeps to its own evasion while that is nearly the best, and less so as the queries run out.
            if (cost := float(seat.costs(point[None])[0])) > seat.cost * (1 + (1 - seat.used / stop) ** 2 / 2):
                point, cost = seat.best, seat.cost
            if not (prices := self._prices(point)).any():
                return
            stuck, before = 0 if cost < 0.99 * before else stuck + 1, min(cost, before)
            if stuck > 4 + len(seat.free):  # among few columns, the neighbourhood is soon used up
                stuck, reply = 0, (yield self.capped(self.guesses(_CROWD), cost))
                if reply.evades.any():
                    yield from self.prune(reply.points[reply.evades.argmax()], ceiling=cost)
                continue
            if seat.random.random() < _SWAP_SHARE and seat.norm != "l0":
                if (reply := (yield self._swaps(point, prices))).evades.any():
                    offers = np.where(reply.evades, reply.costs, np.inf)
                    point = reply.points[offers.argmin()] if offers.min() < cost else point
                continue
            base, trades = self._trades(point, prices)
            if (reply := (yield trades)).evades.any():
                found = reply.points[np.where(reply.evades, reply.costs, np.inf).argmin()]
                pruned = yield from self.prune(found, differs(base, found), 1.15 * cost)
                if pruned is not None and seat.costs(pruned[None])[0] <= cost:
                    point = pruned

    def _trades(self, point: np.ndarray, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The point with some dear moves cut back, and versions of that with cheaper ones added."""
        seat, random, shape = self.seat, self.seat.random, (_CROWD, len(prices))
        if random.random() < (0.7 if seat.norm == "linf" else 0.3):
            victims = prices >= prices.max() * random.uniform(0.3, 1)
        else:
            victims = np.arange(len(prices)) == np.searchsorted(prices.cumsum(), random.random() * prices.sum())
        left = prices * (0, 0, 0.3, 0.6, 0.85)[random.integers(5)]
        base = self.capped(point[None], np.where(victims, left, np.inf))[0]
        saved = float((prices - self._prices(base)).max())
        sizes = 2 ** (random.uniform(-3.5, 0.5, (_CROWD, 1)) - 3.5 * random.random(shape)) if seat.norm != "l0" else 1
        extra = self.capped(self.guesses(_CROWD), saved * sizes + prices * self.sized)
        down, up = np.where(self.proven == self.row, self.proven[::-1], self.proven)
        proven = np.where(random.random(shape) < 0.5, down, up)
        recall = (proven != self.row) & (random.random(shape) < 0.5) & (seat.prices(proven) < saved + prices)
        extra = np.where(recall, proven, extra)
        add = recall | (random.random(shape) < random.choice([0.15, 0.4, 0.8], (_CROWD, 1)))
        onward = (prices == 0) | ((extra - base) * (base - self.row) > 0)
        return base, np.where(add & onward & ~victims, extra, base)

    def _swaps(self, point: np.ndarray, prices: np.ndarray) -> np.ndarray:
        """Slightly cheaper versions that shift cost from some moves to another, as suits a smooth model."""
        seat, random, rows = self.seat, self.seat.random, np.arange(_CROWD)
        points, guesses = np.tile(point, (_CROWD, 1)), self.guesses(_CROWD)
        movable = np.flatnonzero(self.sized) if self.sized.any() else np.arange(len(point))
        giver = np.searchsorted(prices.cumsum(), random.random(_CROWD) * prices.sum())
        taker = np.where(random.random(_CROWD) < 0.5, random.permutation(giver), random.choice(movable, _CROWD))
        if seat.norm == "linf":  # only the directions matter, so turn one about
            points[rows, taker] = np.where(prices[taker] > 0, (2 * self.row - point)[taker], guesses[rows, taker])
            far = np.where(self.sized, self.row + np.sign(points - self.row) * 1e3 * seat.span, points)
            return self.capped(far, prices.max() * (1 - 10 ** random.uniform(-2.5, -1, (_CROWD, 1))))
        shifted = prices[giver] ** self.power * random.choice([1, 1, 0.5, 0.2], _CROWD)
        caps = np.tile(prices**self.power, (_CROWD, 1))
        caps[rows, giver] -= shifted
        caps[rows, taker] += shifted * (1 - 10 ** random.uniform(-2, -0.3, _CROWD))
        points[rows, taker] = np.where(prices[taker] > 0, point[taker], guesses[rows, taker])
        far = np.where(
            self.sized & (caps > prices**self.power), self.row + np.sign(points - self.row) * 1e3 * seat.span, points
        )
        return self.capped(far, caps ** (1 / self.power))

    def _shorten(self, point: np.ndarray, j: int, doubt: float, wary: bool = False) -> Asking:
        """Bisect one move, in place, until at most `doubt` of its price could be spare. `wary` expects none to be."""
        if not (self.sized[j] or self.sized_fills[j]) or np.isnan(point[j]):
            return
        limits = self.seat.space.limits
        start, step, doubt = self.seat.filled[j], self.step[j], doubt * limits.unit[j] / limits.weight[j]
        if self.sized_fills[j] and point[j] != start:
            reply = yield np.where(np.arange(len(point)) == j, start, point)[None]
            point[:] = reply.points[0] if reply.evades[0] else point
        side, low, high, wins = np.sign(point[j] - start), 0.0, abs(point[j] - start), 0
        while high - low > max(doubt, 1.01 * step) and high > 1e-46:
            # A run of wins suggests a move that is needed only by a hair, so it then falls faster than by halves.
            middle = high - max(doubt, step) if wary else (low + high) / 2 if low or wins < 2 else high / 4**wins
            trial = point.copy()
            trial[j] = start + side * max(middle, step)
            reply, wary = (yield trial[None]), False
            if (length := abs(reply.points[0, j] - start)) >= high:
                return
            if reply.evades[0]:
                point[:], high, wins = reply.points[0], length, wins + 1
            else:
                low = max(middle, length)

    def _without(self, point: np.ndarray, columns: list[int]) -> np.ndarray:
        trial = point.copy()
        trial[columns] = self.row[columns]
        return trial

    def _prices(self, point: np.ndarray) -> np.ndarray:
        return self.seat.prices(point[None])[0]
