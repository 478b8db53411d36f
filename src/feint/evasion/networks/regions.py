"""What a threat lets an attacker do to a network's inputs, widened to a box and a ball."""

import numpy as np

from feint.core.limits import ROUNDING, Limits, within
from feint.evasion.exact.partition import Partition
from feint.evasion.gradients.steps import POWERS
from feint.evasion.networks.graph import Region
from feint.models.encoding import Encoding

_ENDLESS = 1e300  # a move that nothing limits
_HUGE = 1e100  # an input so large that no bound holds unless the network ignores it


class Regions:
    """A straight input has its column's price. One of a bent column ranges over all that the column can give it.

    Rules are ignored, and so are the gaps between steps, so a region holds more than the attacker can reach.
    """

    def __init__(self, partition: Partition, limits: Limits) -> None:
        """`partition` covers the columns that are bent or can be blanked or filled."""
        self.limits, self.encoding = limits, Encoding(partition.form.inputs, limits.table)
        self.partition, self.features = partition, {j: f for f, j in enumerate(partition.columns.tolist())}
        self.power = POWERS[limits.threat.norm]
        self.bent = [j for j in partition.columns.tolist() if j in self.encoding.by_column]
        self.turns = {j: self._turns(j) for j in self.bent}

    def at(self, numbers: np.ndarray, radii: np.ndarray) -> Region:
        limits, encoding, columns = self.limits, self.encoding, self.encoding.columns
        down, up = limits.rooms(numbers, radii[:, None] * (1 + 2 * ROUNDING), 4 * ROUNDING, _ENDLESS)
        centre, slope = encoding.inputs(numbers).astype(np.float64), np.abs(encoding.slope)
        below, above = (
            np.minimum(np.where(encoding.slope > 0, a[:, columns], b[:, columns]) * slope, _HUGE)
            for a, b in ((down, up), (up, down))
        )
        price = np.zeros(centre.shape)
        first = [inputs[0] for inputs in encoding.by_column.values()]  # any others move with it, at no more cost
        weight, room = limits.weight[columns[first]], np.maximum(below, above)[:, first]
        price[:, first] = np.where(
            limits.switches[columns[first]], weight / room, weight / limits.unit[columns[first]] / slope[first]
        )
        for j in self.bent:
            own = encoding.by_column[j]
            least, most = self._range(j, numbers[:, j], down[:, j], up[:, j], radii)
            # A straight column that is here only to be filled keeps its price in the rows that have a value.
            rows = np.isnan(numbers[:, j]) | (j in encoding.bent) | np.isfinite(limits.missing_cost[j])
            here = np.ix_(rows, own)
            below[here], above[here] = np.fmax(centre[here] - least[rows], 0), np.fmax(most[rows] - centre[here], 0)
            price[here] = self._flat_price(j, np.maximum(below[here], above[here]))
        price = np.where(np.isfinite(price), price * (1 - 4 * ROUNDING), 0.0)
        centre, below, above, price = map(np.ascontiguousarray, (centre, below, above, price))
        return Region(centre, below, above, price, np.minimum(radii, 1e150), self.power)

    def _inputs(self, column: int, numbers: np.ndarray) -> np.ndarray:
        """By number: the inputs that one column gives. They are NaN only where the model refuses the number."""
        inputs = np.clip(self.encoding.with_overflows(column, numbers), -_HUGE, _HUGE)
        if column not in self.limits.table.levels:
            inputs[self.partition.refused[self.partition.locate(self.features[column], numbers)]] = np.nan
        return inputs

    def _turns(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Legal values among which, with a range's own ends, each input is at its least and most. And their inputs."""
        limits, partition, feature = self.limits, self.partition, self.features[column]
        if column in limits.table.levels or column in limits.values:
            values = limits.values.get(column, np.arange(len(limits.table.levels.get(column, ())), dtype=np.float64))
            return values, self._inputs(column, values)
        cells = slice(*partition.start[feature : feature + 2])
        ends = np.column_stack([partition.first[cells], partition.last[cells]]).ravel()
        ends = ends[~np.isnan(ends)]
        inputs = self._inputs(column, ends)
        rises = np.diff(inputs, axis=0)
        if len(ends) and ((rises >= 0).all(axis=0) | (rises <= 0).all(axis=0)).all():
            # A range may end in a cell with no legal value, which says nothing of those beside it.
            gaps = np.repeat(np.convolve(np.isnan(partition.first[cells]), [1, 1, 1])[1:-1] > 0, 2)
            keep = gaps[~np.isnan(np.repeat(partition.first[cells], 2))]
            keep[[0, -1]] = True
            return ends[keep], inputs[keep]
        return ends, inputs

    def _range(self, j: int, own: np.ndarray, down: np.ndarray, up: np.ndarray, radii: np.ndarray) -> np.ndarray:
        limits, (values, inputs) = self.limits, self.turns[j]
        blank = np.isnan(own) | (own == limits.second_blank[j])
        can_blank = within(limits.missing_cost[j], radii) & np.isfinite(limits.missing_cost[j]) & ~blank
        first, last = limits.fill_range(np.full(len(own), j), radii * (1 + 4 * ROUNDING))
        if j in limits.table.levels or j in limits.values:
            can_switch = (limits.rises[j] | limits.falls[j]) & within(limits.weight[j], radii)
            reached, seen = np.tile(np.where(blank, ~np.isnan(first), can_switch), (len(values), 1)).T, []
        else:
            down, up = (np.where(room < _ENDLESS / 2, room, np.inf) for room in (down, up))
            low, high = np.where(blank, first, own - down), np.where(blank, last, own + up)
            reached = (low[:, None] <= values) & (values <= high[:, None])
            seen = [np.where(np.isfinite(end)[:, None], self._inputs(j, end), np.nan) for end in (low, high)]
        blanks = self._inputs(j, np.array([np.nan, limits.second_blank[j]]))
        seen += [np.where(can_blank[:, None], each, np.nan) for each in blanks]
        patterns, which = np.unique(reached, axis=0, return_inverse=True)
        for extreme, start in ((np.fmin, np.inf), (np.fmax, -np.inf)):
            found = np.array([extreme.reduce(inputs[pattern], axis=0, initial=start) for pattern in patterns])
            seen.append(np.where(np.isinf(found), np.nan, found)[which.ravel()])
        return np.array([np.fmin.reduce(seen), np.fmax.reduce(seen)])

    def _flat_price(self, column: int, rooms: np.ndarray) -> np.ndarray:
        """Where any change costs the same, the inputs' longest move is priced at that. Otherwise they are free."""
        limits, order = self.limits, self.power or np.inf
        longest = np.linalg.norm(rooms, order, axis=1, keepdims=True)
        if column in limits.table.levels:
            every = self.encoding.traced(column, np.append(np.arange(len(limits.table.levels[column])), np.nan))
            longest = np.minimum(longest, 2 * np.nanmax(np.linalg.norm(every, order, axis=1), initial=0))
        cheapest = min(limits.weight[column], limits.missing_cost[column], limits.fill_cost[column])
        return limits.switches[column] * cheapest / longest
