"""Times `feint.evade` beside Veritas (linf), and beside the MILP and OCEAN (l1). Prints Markdown.

    python benchmarks/tree_evasion.py DATA_FOLDER --norm linf

Feint's time is one call on 200 rows, with model import, checks and replay. A peer runs an evenly spaced
subset under a time limit, and its time is its set-up plus 200 times its mean. All times are CPU seconds on
one thread, with kernels already compiled.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import cases
import numpy as np
import tree_peers
from threadpoolctl import threadpool_limits

import feint

RADII = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0)


def timed(call):
    start = time.process_time()
    result = call()
    return result, time.process_time() - start


def run_feint(model, X, norm):
    evade = partial(feint.evade, model, threat=feint.Threat(norm=norm), n_jobs=1)
    evade(X[:1])
    result, seconds = timed(lambda: evade(X))
    if seconds < 2:
        seconds = median([seconds, *(timed(lambda: evade(X))[1] for _ in range(2))])
    return result.table, seconds


def run_peer(peer, model, X, table, norm, subset, limit):
    """The peer's projected time, and on how many rows it beat Feint's bounds."""
    attack, set_up = timed(lambda: peer(model, X.shape[1], limit))
    spent, cheaper, higher = [], 0, 0
    for i in subset:
        (lower, examples), seconds = timed(partial(attack, X[i]))
        spent.append(seconds)
        examples = np.array(examples, dtype=np.float32).reshape(-1, X.shape[1])
        real = examples[model.predict(examples) == 0] if len(examples) else examples
        costs = feint.Threat(norm=norm).cost(np.broadcast_to(X[i], real.shape), real)
        cheaper += costs.min(initial=np.inf) < table["upper"][i] * (1 - 1e-6)
        # A lower bound above a replayed evasion is the peer's error, and no tighter bound.
        higher += table["lower"][i] * (1 + 1e-6) < lower <= table["upper"][i] and table["status"][i] != "exact"
    return set_up + len(X) * float(np.mean(spent)), cheaper + higher


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--norm", choices=["linf", "l1"], default="linf")
    parser.add_argument("--data", nargs="+", choices=cases.DATA, default=list(cases.DATA))
    parser.add_argument("--models", nargs="+", choices=cases.MODELS, default=list(cases.MODELS))
    parser.add_argument("--peer-rows", type=int, help="default: 20 for linf, 4 for l1")
    parser.add_argument("--peer-seconds", type=int, help="a peer's limit for a row; default: 2 for linf, 10 for l1")
    options = parser.parse_args()
    linf = options.norm == "linf"
    rows, limit = options.peer_rows or (20 if linf else 4), options.peer_seconds or (2 if linf else 10)
    names = ["Veritas"] if linf else ["MILP", "OCEAN"]
    header = ["Data", "Model", "Feint (s)", "Exact", *(f"{name} (s)" for name in names), "Ratio", "Peer tighter"]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    ratios = []
    for data in options.data:
        for kind in options.models:
            model, X = cases.train(options.folder, data, kind)
            table, seconds = run_feint(model, X, options.norm)
            subset = np.linspace(0, len(X) - 1, rows).astype(int)
            # Veritas needs a starting radius. It is told the smallest one that holds its rows' answers.
            radius = next((r for r in RADII if r > table["upper"][subset].max()), RADII[-1])
            peers = [partial(tree_peers.veritas, radius=radius)] if linf else [tree_peers.milp, tree_peers.ocean]
            times, wins = zip(*(run_peer(p, model, X, table, options.norm, subset, limit) for p in peers), strict=True)
            ratios.append(min(times) / seconds)
            exact = (table["status"] == "exact").mean()
            cells = [data, kind, f"{seconds:.3f}", f"{exact:.1%}", *(f"{t:,.1f}" for t in times)]
            print("|", " | ".join([*cells, f"{ratios[-1]:,.0f}", f"{sum(wins)} rows"]), "|", flush=True)
            if (data, kind) == ("phishing", "forest"):
                quick = feint.evade(model, X, feint.Threat(norm=options.norm), seconds=1, n_jobs=1)
                hard_case = f"The phishing forest closes {(quick.table['status'] == 'exact').mean():.1%} in 1 s a row."
    print(f"\nGeometric mean {geometric_mean(ratios):,.0f}, least {min(ratios):,.0f}.")
    if "phishing" in options.data and "forest" in options.models:
        print(hard_case)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
