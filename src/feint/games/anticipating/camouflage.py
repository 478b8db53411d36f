"""The cheapest flips that get a row past naive Bayes, and the rows that such flips turn into a given one.

Columns are in falling order of `gains`, the log odds that a flip takes off. `unflipped` marks those that the attacker
can still flip. Of equally cheap sets of flips, they take the one that gains most.
"""

import numpy as np

from feint.core.compiling import cached_njit


@cached_njit
def _knapsack(
    unflipped: np.ndarray, gains: np.ndarray, prices: np.ndarray, purse: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The most that each sum can gain; the columns worth a look; and whether each is flipped at each sum."""
    columns, spent, count = np.empty(len(gains), np.int64), np.zeros(purse + 1, np.int64), 0
    for j in range(len(gains)):
        # Of the columns at one price, only the best few can be afforded together.
        if unflipped[j] and spent[prices[j]] + prices[j] <= purse:
            spent[prices[j]] += prices[j]
            columns[count] = j
            count += 1
    best, taken = np.zeros(purse + 1), np.zeros((count, purse + 1), np.bool_)
    for k in range(count):
        j = columns[k]
        for paid in range(purse, prices[j] - 1, -1):
            if best[paid - prices[j]] + gains[j] > best[paid]:
                best[paid], taken[k, paid] = best[paid - prices[j]] + gains[j], True
    return best, columns[:count], taken


@cached_njit
def cheapest_flips(
    unflipped: np.ndarray, margins: np.ndarray, gains: np.ndarray, prices: np.ndarray, purse: int
) -> np.ndarray:
    """By row and column. A row that passes as it is, or cannot within the purse, has none."""
    flips = np.zeros(unflipped.shape, np.bool_)
    for i in range(len(margins)):
        if margins[i] <= 0:
            continue
        best, columns, taken = _knapsack(unflipped[i], gains, prices, purse)
        if best[purse] < margins[i]:
            continue
        paid = 0
        while best[paid] < margins[i]:
            paid += 1
        for k in range(len(columns) - 1, -1, -1):
            if taken[k, paid]:
                flips[i, columns[k]] = True
                paid -= prices[columns[k]]
    return flips


@cached_njit
def log_arrivals(
    unflipped: np.ndarray,
    margins: np.ndarray,
    gains: np.ndarray,
    prices: np.ndarray,
    purse: int,
    log_odds: np.ndarray,
    max_work: int,
) -> tuple[np.ndarray, int]:
    """The log of how much likelier the attacker's reply makes each row, and how many sums were cut short.

    `log_odds` says how much likelier a malicious row is with a column unflipped than flipped.
    """
    arrivals, cut = np.zeros(len(margins)), 0
    for i in range(len(margins)):
        best = _knapsack(unflipped[i], gains, prices, purse)[0]
        if margins[i] > 0:
            arrivals[i] = -np.inf if best[purse] >= margins[i] else 0.0
        else:
            arrivals[i], whole = _origins(unflipped[i], -margins[i], best, gains, prices, log_odds, max_work)
            cut += not whole
    return arrivals, cut


@cached_njit
def _origins(
    unflipped: np.ndarray,
    slack: float,
    best: np.ndarray,
    gains: np.ndarray,
    prices: np.ndarray,
    log_odds: np.ndarray,
    work: int,
) -> tuple[float, bool]:
    """Sums over every set of flips that is the best reply of the row that lacks them.

    A set is that if no part of it can be swapped for unflipped columns that are cheaper and still pass, or as cheap and
    gain more. So its subsets are too, and sets are grown a column at a time, with no knapsack solved again:
    `needs[depth, price]` is the gain that a further flip at that price must beat.
    """
    purse = len(best) - 1
    first = np.zeros(purse + 1)
    for paid in range(1, purse + 1):
        first[paid] = max(best[paid - 1] + slack, best[paid])
    columns, count = np.empty(len(gains), np.int64), 0
    for j in range(len(gains)):
        if not unflipped[j] and gains[j] > first[prices[j]]:
            columns[count] = j
            count += 1
    levels = min(count, purse) + 1
    needs, log_ratio = np.empty((levels, purse + 1)), np.zeros(levels)
    left, upcoming = np.zeros(levels, np.int64), np.zeros(levels, np.int64)
    for paid in range(purse + 1):
        needs[0, paid] = first[paid]
    left[0], depth, total = purse, 0, 0.0
    while depth >= 0:
        if upcoming[depth] == count or left[depth] == 0:
            depth -= 1
            continue
        if work <= 0:
            return total, False
        j = columns[upcoming[depth]]
        upcoming[depth] += 1
        work -= 1
        if prices[j] <= left[depth] and gains[j] > needs[depth, prices[j]]:
            depth += 1
            left[depth], upcoming[depth] = left[depth - 1] - prices[j], upcoming[depth - 1]
            for paid in range(1, left[depth] + 1):
                needs[depth, paid] = max(needs[depth - 1, paid], needs[depth - 1, paid + prices[j]] - gains[j])
            work -= left[depth]
            log_ratio[depth] = log_ratio[depth - 1] + log_odds[j]
            total = np.logaddexp(total, log_ratio[depth])
    return total, True
