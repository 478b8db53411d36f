"""The cheapest moves that lower a linear score by enough: a knapsack with one choice for each feature.

Summed costs are bounded by pricing the score, which lets features choose independently. At the best price at
most one of them is torn between two choices, and the search branches on it. Without steps or categories the
first bound is already the answer.
"""

from typing import NamedTuple

import numpy as np

from feint.evasion.exact.cells import Cells, locate
from feint.evasion.exact.compiling import entry_point, inlined, leaf_kernel
from feint.evasion.exact.moves import Moves, destination, empty_moves, list_moves

_GAP = 1e-7
_SHORT, _ENOUGH, _TRIAL, _BEST = range(4)  # rows of a plan: the choices that gain too little, enough, and so on


class Lines(NamedTuple):
    """By cell: the feature's term of the score is `intercept + slope * value + doubt`."""

    intercept: np.ndarray
    slope: np.ndarray
    doubt: np.ndarray


class Task(NamedTuple):
    additive: bool
    squared: bool
    grain: float  # every total cost is a multiple of this, or it is 0
    inset: float  # continuous moves go this share further
    work: float
    seconds: float


class Options(NamedTuple):
    """The moves that can lower the score. Going on for `t` costs `cost + rate * t` and gains `gain + slope * t`."""

    start: np.ndarray  # by feature
    step: np.ndarray  # by feature
    move: np.ndarray
    cost: np.ndarray
    rate: np.ndarray
    gain: np.ndarray
    slope: np.ndarray
    room: np.ndarray


@entry_point
def add_lines(
    cells: Cells, intercept: np.ndarray, slope: np.ndarray, size: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sums, and the magnitude of their terms."""
    sums, sizes = np.zeros((len(rows), intercept.shape[1])), np.zeros(len(rows))
    home = np.empty(rows.shape[1], np.int32)
    for i in range(len(rows)):
        locate(cells, rows[i], home)
        for output in range(intercept.shape[1]):
            total = magnitude = 0.0
            for feature in range(len(home)):
                cell, value = (np.uint32(home[feature]), 0.0 if np.isnan(rows[i, feature]) else rows[i, feature])
                total += intercept[cell, output] + slope[cell, output] * value
                magnitude += size[cell, 0] + size[cell, 1] * abs(value)
            sums[i, output], sizes[i] = total, magnitude
    return sums, sizes


@entry_point
def evade_rows(
    cells: Cells,
    lines: Lines,
    task: Task,
    rows: np.ndarray,
    residuals: np.ndarray,
    need: np.ndarray,
    margin: np.ndarray,
    clock: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    moved: np.ndarray,
    entered: np.ndarray,
) -> None:
    """Bound what it costs each row to gain `need`. Its continuous moves then go on, to gain `margin` more.

    `residuals` and `entered`, which receives the cell of each move or -1, have columns only if lines have doubt.
    """
    features, moves = rows.shape[1], empty_moves(cells)
    most, step, home = len(moves.cell), np.empty(features), np.empty(features, np.int32)
    for feature in range(features):
        step[feature] = cells.step[feature, 0] / cells.step[feature, 1]
    by_option = np.empty(most), np.empty(most), np.empty(most), np.empty(most), np.empty(most)
    options = Options(np.empty(features + 1, np.uint32), step, np.empty(most, np.int32), *by_option)
    picks, lengths, box = np.empty((4, features), np.uint32), np.empty((4, features)), np.empty((features, 4))
    for i in range(len(rows)):
        locate(cells, rows[i], home)
        list_moves(cells, rows[i], home, moves)
        _list_options(moves, lines, residuals[i], need[i], options)
        if task.additive:
            lower[i], upper[i] = _cheapest_sum(options, task, need[i], clock, picks, lengths, box)
        else:
            lower[i], upper[i] = _smallest_radius(options, need[i], picks, lengths)
        if upper[i] == np.inf:
            continue
        stretchable = 0.0
        for feature in range(features):
            pick, length = picks[_BEST, feature], lengths[_BEST, feature]
            if step[feature] == 0 and length < moves.room[options.move[pick]]:
                stretchable += options.slope[pick] * length
        stretch = 1 + task.inset + (margin[i] / stretchable if stretchable > 0 else 0.0)
        for feature in range(features):
            move, length = options.move[picks[_BEST, feature]], lengths[_BEST, feature]
            moved[i, feature] = destination(cells, moves, feature, move, length if step[feature] else length * stretch)
            if entered.shape[1]:
                entered[i, feature] = -1 if move == moves.start[feature] else moves.cell[move]


@leaf_kernel
def _list_options(moves: Moves, lines: Lines, residuals: np.ndarray, need: float, options: Options) -> None:
    count = 0
    for feature in range(len(options.step)):
        options.start[feature], stay, own = count, moves.start[feature], 0.0
        for move in range(np.uint32(stay), np.uint32(moves.start[feature + 1])):
            cell, near = np.uint32(moves.cell[move]), 0.0 if np.isnan(moves.near[move]) else moves.near[move]
            term, gain, slope, room = lines.intercept[cell] + lines.slope[cell] * near, 0.0, 0.0, 0.0
            if move == stay:
                own = term + (residuals[feature] if len(residuals) else 0.0)
            else:
                gain, slope = (own - term - lines.doubt[cell], max(-lines.slope[cell] * moves.direction[move], 0.0))
                if slope > 0:
                    room, step = max(need - gain, 0.0) / slope * (1 + 1e-14), options.step[feature]
                    room = min(np.ceil(room / step) * step if step else room, moves.room[move])
                if gain + slope * room <= 0:
                    continue
            options.move[count], options.cost[count], options.rate[count] = (move, moves.cost[move], moves.rate[move])
            options.gain[count], options.slope[count], options.room[count] = gain, slope, room
            count += 1
    options.start[len(options.step)] = count


@leaf_kernel
def _copy_plan(picks: np.ndarray, lengths: np.ndarray, source: int, to: int) -> None:
    for feature in range(picks.shape[1]):
        picks[to, feature], lengths[to, feature] = picks[source, feature], lengths[source, feature]


@leaf_kernel
def _smallest_radius(options: Options, need: float, picks: np.ndarray, lengths: np.ndarray) -> tuple[float, float]:
    """Newton's steps from below, with halving for the jumps that steps and categories make."""
    low, high, radius, low_gain, low_growth = 0.0, np.inf, 0.0, 0.0, 0.0
    for turn in range(400):
        gain = growth = largest = 0.0
        for feature in range(len(options.step)):
            step, best, best_length, best_gain = options.step[feature], options.start[feature], 0.0, 0.0
            for option in range(options.start[feature] + 1, options.start[feature + 1]):
                if options.cost[option] <= radius:
                    length, rate = options.room[option], options.rate[option]
                    if options.cost[option] + rate * length > radius:
                        length = (radius - options.cost[option]) / rate
                        length = np.floor(length / step + 1e-12) * step if step else length
                    if options.gain[option] + options.slope[option] * length >= best_gain:
                        best, best_length = np.uint32(option), length
                        best_gain = options.gain[option] + options.slope[option] * length
            picks[_TRIAL, feature], lengths[_TRIAL, feature] = best, best_length
            gain, largest = (gain + best_gain, max(largest, options.cost[best] + options.rate[best] * best_length))
            growth += options.slope[best] / options.rate[best] if best_length < options.room[best] else 0.0
        if gain >= need:
            high = min(high, largest)
            _copy_plan(picks, lengths, _TRIAL, _BEST)
        elif radius == np.inf:
            return np.inf, np.inf
        else:
            low, low_gain, low_growth = radius, gain, growth
        if low >= high * (1 - _GAP):
            break
        newton = (low + (need - low_gain) / low_growth) * (1 + _GAP / 4) if low_growth > 0 else np.inf
        if gain >= need and turn % 3:
            radius = high * (1 - _GAP / 2)
        elif newton < high and (turn < 12 or turn % 3):
            radius = newton
        else:
            radius = (low + high) / 2
    return min(low, high), high


@leaf_kernel
def _respond(
    options: Options, box: np.ndarray, price: float, squared: bool, picks: np.ndarray, lengths: np.ndarray
) -> tuple[float, float]:
    """Each feature's best choice within the box when a gain of 1 is worth `price`: their cost and gain."""
    total_cost = total_gain = 0.0
    for feature in range(len(options.step)):
        best, best_value, best_length, best_cost, best_gain = np.uint32(0), np.inf, 0.0, 0.0, 0.0
        for option in range(np.uint32(box[feature, 0]), np.uint32(box[feature, 1])):
            rate, slope, step = options.rate[option], options.slope[option], options.step[feature]
            length = np.inf if price * slope >= rate else 0.0
            if squared and rate > 0:
                length = (price * slope / (2 * rate) - options.cost[option]) / rate
                length = np.rint(length / step) * step if step else length
            length = min(max(length, box[feature, 2]), box[feature, 3], options.room[option])
            cost, gain = options.cost[option] + rate * length, options.gain[option] + slope * length
            cost = cost * cost if squared else cost
            value = cost - price * gain
            if value < best_value or (value == best_value and gain > best_gain):
                best, best_value, best_length, best_cost, best_gain = (np.uint32(option), value, length, cost, gain)
        picks[_TRIAL, feature], lengths[_TRIAL, feature] = best, best_length
        total_cost, total_gain = total_cost + best_cost, total_gain + best_gain
    return total_cost, total_gain


@leaf_kernel
def _bound(
    options: Options, box: np.ndarray, need: float, squared: bool, enough: float, picks: np.ndarray, lengths: np.ndarray
) -> tuple[float, int]:
    """The best lower bound that any price gives, with the plans on either side of `need`, and the prices tried."""
    short_cost, short_gain = _respond(options, box, 0.0, squared, picks, lengths)
    _copy_plan(picks, lengths, _TRIAL, _SHORT)
    if short_gain >= need:
        _copy_plan(picks, lengths, _TRIAL, _ENOUGH)
        return short_cost, 1
    enough_cost, enough_gain = _respond(options, box, 1e200, squared, picks, lengths)
    _copy_plan(picks, lengths, _TRIAL, _ENOUGH)
    if enough_gain < need:
        return np.inf, 2
    bound, low, high, tries = short_cost, 0.0, np.inf, 2
    while tries < 200 and bound < enough:
        share = (need - short_gain) / (enough_gain - short_gain)
        if bound >= (short_cost + share * (enough_cost - short_cost)) * (1 - _GAP / 100):
            break
        price = (enough_cost - short_cost) / (enough_gain - short_gain)
        if squared and high < np.inf and tries % 2:  # the gain then grows evenly with the price
            price = low + share * (high - low)
        cost, gain = _respond(options, box, price, squared, picks, lengths)
        bound, tries = max(bound, cost + price * (need - gain)), tries + 1
        _copy_plan(picks, lengths, _TRIAL, _ENOUGH if gain >= need else _SHORT)
        if gain >= need:
            enough_cost, enough_gain, high = cost, gain, price
        else:
            short_cost, short_gain, low = cost, gain, price
    return bound, tries


@leaf_kernel
def _worth(options: Options, option: int, length: float, squared: bool) -> tuple[float, float]:
    cost = options.cost[option] + options.rate[option] * length
    return cost * cost if squared else cost, options.gain[option] + options.slope[option] * length


@leaf_kernel
def _complete(
    options: Options, need: float, squared: bool, upper: float, picks: np.ndarray, lengths: np.ndarray
) -> tuple[float, int, float]:
    """Take the dearer plan's choices while the gain falls short, then finish with one feature's cheapest move.

    Keeps the result if it beats `upper`. Returns the best cost, the feature that was torn, and the gain it owed.
    """
    _copy_plan(picks, lengths, _SHORT, _TRIAL)
    cost = gain = 0.0
    for feature in range(len(options.step)):
        own_cost, own_gain = _worth(options, picks[_SHORT, feature], lengths[_SHORT, feature], squared)
        cost, gain = cost + own_cost, gain + own_gain
    torn, owed = -1, 0.0
    for feature in range(len(options.step) * (gain < need)):
        own_cost, own_gain = _worth(options, picks[_SHORT, feature], lengths[_SHORT, feature], squared)
        more_cost, more_gain = _worth(options, picks[_ENOUGH, feature], lengths[_ENOUGH, feature], squared)
        if more_gain > own_gain:
            torn, owed = feature, need - gain + own_gain
            if more_gain >= owed:
                break
            picks[_TRIAL, feature], lengths[_TRIAL, feature] = (picks[_ENOUGH, feature], lengths[_ENOUGH, feature])
            cost, gain = cost + more_cost - own_cost, gain + more_gain - own_gain
    best, best_option, best_length, best_cost = -1, np.uint32(0), 0.0, cost if gain >= need else np.inf
    for feature in range(len(options.step) * (gain < need)):
        own_cost, own_gain = _worth(options, picks[_TRIAL, feature], lengths[_TRIAL, feature], squared)
        for option in range(options.start[feature] + 1, options.start[feature + 1]):
            lacking, step = need - gain + own_gain - options.gain[option], options.step[feature]
            if lacking <= options.slope[option] * options.room[option]:
                length = lacking / options.slope[option] if lacking > 0 else 0.0
                length = min(np.ceil(length / step) * step if step else length, options.room[option])
                total = cost - own_cost + _worth(options, option, length, squared)[0]
                if total < best_cost:
                    best, best_option, best_length, best_cost = feature, np.uint32(option), length, total
    if best_cost < upper:
        _copy_plan(picks, lengths, _TRIAL, _BEST)
        if best >= 0:
            picks[_BEST, best], lengths[_BEST, best] = best_option, best_length
    return min(best_cost, upper), torn, owed


@inlined
def _cheapest_sum(
    options: Options,
    task: Task,
    need: float,
    clock: np.ndarray,
    picks: np.ndarray,
    lengths: np.ndarray,
    box: np.ndarray,
) -> tuple[float, float]:
    """Depth first. A box holds each feature's range of options, and the range of lengths if there is just one."""
    for feature in range(len(options.step)):
        box[feature, 0], box[feature, 1] = options.start[feature], options.start[feature + 1]
        box[feature, 2], box[feature, 3] = 0.0, np.inf
    lower = upper = np.inf
    work, deadline = 0.0, clock[0] + task.seconds
    # Each entry sets one feature's box. One with a bound of NaN only puts back what its siblings changed.
    stack = [(0.0, -1, 0.0, 0.0, 0.0, 0.0)]
    while len(stack):
        bound, feature, first, end, shortest, longest = stack.pop()
        if feature >= 0:
            box[feature, 0], box[feature, 1], box[feature, 2], box[feature, 3] = first, end, shortest, longest
        if np.isnan(bound):
            continue
        torn, owed = -1, 0.0
        if bound < upper * (1 - _GAP) and (work == 0 or (work < task.work and clock[0] < deadline)):
            own, tries = _bound(options, box, need, task.squared, upper, picks, lengths)
            bound = max(bound, np.ceil(own / task.grain - 1e-6) * task.grain if task.grain else own, own)
            work += (tries + 3) * options.start[len(options.step)] + 1
            if bound < upper * (1 - _GAP):
                upper, torn, owed = _complete(options, need, task.squared, upper, picks, lengths)
        if torn < 0 or bound >= upper * (1 - _GAP):
            lower = min(lower, bound)
            continue
        option, step = picks[_ENOUGH, torn], options.step[torn]
        first, end, shortest, longest = box[torn, 0], box[torn, 1], box[torn, 2], box[torn, 3]
        splits = step > 0 and lengths[_ENOUGH, torn] > shortest + step / 2
        if end - first == 1 and not splits:  # only rounding keeps its bounds apart
            lower = min(lower, bound)
            continue
        stack.append((np.nan, torn, first, end, shortest, longest))
        if option + 1 < end:
            stack.append((bound, torn, option + 1.0, end, 0.0, np.inf))
        if first < option:
            stack.append((bound, torn, first, np.float64(option), 0.0, np.inf))
        if splits:
            middle = np.ceil((owed - options.gain[option]) / options.slope[option] / step) * step
            middle = min(max(middle, shortest + step), lengths[_ENOUGH, torn])
            stack.append((bound, torn, np.float64(option), option + 1.0, shortest, middle - step))
            shortest = middle
        stack.append((bound, torn, np.float64(option), option + 1.0, shortest, longest))
    return min(lower, upper), upper
