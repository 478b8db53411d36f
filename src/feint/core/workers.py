"""Runs batches of rows on threads, while the main thread keeps time and stays open to Ctrl-C."""

import math
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.pool import ThreadPool

import numpy as np
from joblib import effective_n_jobs

Progress = Callable[[float], None]
"""Is told how many more rows are done."""

_TICK = 0.01


def run_in_batches(
    work: Callable[[slice, np.ndarray], None], rows: int, n_jobs: int, progress: Progress, largest: int = 32
) -> None:
    """Call `work(batch, clock)` for batches that cover the rows.

    `clock[0]` is the time in seconds, which compiled code can read. It turns infinite when the run is abandoned.
    """
    workers = min(effective_n_jobs(n_jobs), rows)
    if workers == 0:
        return
    size = largest if workers == 1 else max(1, min(largest, rows // (16 * workers)))
    batches = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
    clock = np.array([time.monotonic()])

    def run(batch: slice) -> int:
        if clock[0] < math.inf:
            work(batch, clock)
        return batch.stop - batch.start

    # This pool's threads are daemons, so a solver that cannot be interrupted does not hold up the exit.
    with ThreadPool(workers) as pool:
        try:
            finished, left = pool.imap_unordered(run, batches), len(batches)
            while left:
                try:
                    progress(finished.next(_TICK))
                    left -= 1
                except multiprocessing.TimeoutError:
                    pass
                clock[0] = time.monotonic()
        finally:
            clock[0] = math.inf
