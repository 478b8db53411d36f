"""Runs TabularBench's MOEVA, at its defaults, on the folder that query_evasion.py wrote. It needs Python 3.10."""

import sys
import time
from pathlib import Path

import numpy as np
import xgboost
from pymoo.factory import get_reference_directions
from tabularbench.attacks.moeva.moeva import NB_OBJECTIVES, Moeva2
from tabularbench.constraints.constraints import Constraints

folder = Path(sys.argv[1])
given, booster = np.load(folder / "in.npz"), xgboost.Booster({"nthread": 1}, model_file=folder / "model.json")
X, low, high = given["X"], given["min"].astype(float), given["max"].astype(float)


def probabilities(rows):
    malicious = booster.inplace_predict(rows)
    return np.column_stack([1 - malicious, malicious])


constraints = Constraints(np.where(given["step"] > 0, "int", "real"), high > low, low, high, None, None)
attack = Moeva2(
    probabilities, constraints, "L2", lambda rows: (rows - low) / np.maximum(high - low, 1e-12), seed=0, n_jobs=1
)
attack.ref_points = get_reference_directions("energy", NB_OBJECTIVES, attack.n_pop, seed=0)  # set-up is not timed
start = time.process_time()
crowds = attack.generate(X, np.ones(len(X), dtype=int))
np.savez(folder / "out.npz", crowds=crowds, seconds=time.process_time() - start)
