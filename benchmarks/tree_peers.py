"""The peers. Each takes a model, and returns a function from a row to a lower bound and an example."""

import warnings

import pandas as pd

import feint


def veritas(model, width, seconds, radius):
    import veritas

    trees = veritas.get_addtree(model, silent=True)
    if trees.num_leaf_values() == 2:
        trees = trees.contrast_classes(1, 0)

    def attack(row):
        search = veritas.VeritasRobustnessSearch(row, radius, trees, None, max_time=seconds, silent=True)
        _, lower, _ = search.search()
        return lower, search.generated_examples

    return attack


def ocean(model, width, seconds):
    from ocean.cp import Explainer
    from ocean.feature import parse_features

    # Three distinct values make OCEAN treat every column as continuous.
    columns = pd.DataFrame({f"f{j}": [0.0, 0.5, 1.0] for j in range(width)})
    _, mapper = parse_features(columns, scale=False)
    explainer = Explainer(model, mapper=mapper)

    def attack(row):
        with warnings.catch_warnings(action="ignore"):
            found = explainer.explain(row.astype(float), y=0, norm=1, max_time=seconds, num_workers=1)
        lower = explainer.solver.BestObjectiveBound() / explainer._obj_scale
        return lower, [] if found is None else [found.x]

    return attack


def milp(model, width, seconds):
    def attack(row):
        result = feint.evade(model, row[None], feint.Threat(norm="l1"), attack="milp", seconds=seconds, n_jobs=1)
        return result.table["lower"].iloc[0], list(result.examples)

    return attack
