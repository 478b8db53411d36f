import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from feint.core.copies import copy_numbers, row_hashes
from feint.core.metrics import effective_rows, independent_rows, median_interval

ROWS = np.array([[0, 1, 2], [1, 0, 2], [-0.0, 1, 2], [np.nan, 1, 2], [-np.nan, 1, 2], [0, 0, 0], [2, 1, 0]])


@pytest.mark.parametrize("container", [np.float32, pd.DataFrame, sparse.csr_matrix, lambda rows: rows.astype(object)])
def test_a_row_has_one_hash_in_any_container(container):
    assert copy_numbers(container(ROWS)).tolist() == [0, 1, 0, 2, 2, 3, 4]
    assert row_hashes(container(ROWS)).tolist() == row_hashes(ROWS).tolist()


def test_categories_are_compared_by_value():
    rows = pd.DataFrame({"name": ["a", None, "\ud800", "a"], "count": [1, 2, 2, 1]}, dtype=object)
    typed = rows.iloc[[0, 1, 3]].astype({"name": "category", "count": "Int64"})
    assert copy_numbers(rows).tolist() == [0, 1, 2, 0]
    assert row_hashes(typed).tolist() == row_hashes(rows)[[0, 1, 3]].tolist()


def test_copies_count_as_one_row_of_their_summed_weight():
    assert independent_rows(np.repeat(np.arange(40), 25)) == pytest.approx(40)
    assert effective_rows(np.array([1.0, 2, 3]), np.array([7, 7, 2])) == pytest.approx(2)


def test_repeating_every_row_leaves_the_medians_interval():
    values = np.repeat(np.arange(1.0, 101), 7)
    assert median_interval(values, values, values.astype(int)) == (40, 61)
