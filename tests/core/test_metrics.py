import numpy as np
import pytest
from scipy.stats import binomtest

from feint.core.metrics import median, median_interval, share_interval


@pytest.mark.parametrize(("hits", "rows"), [(0, 2), (3, 10), (50, 50), (700, 1000)])
def test_share_interval_is_wilsons(hits, rows):
    assert share_interval(hits / rows, rows) == pytest.approx(
        tuple(binomtest(hits, rows).proportion_ci(method="wilson"))
    )


def test_median_interval_takes_the_textbook_order_statistics():
    values = np.arange(1.0, 101)
    assert median_interval(values, values) == (40, 61)
    assert median_interval(values[:5], values[:5]) == (0, np.inf)


def test_the_median_of_costs_that_are_mostly_infinite():
    assert median(np.array([1, np.inf, np.inf, np.inf])) == np.inf
