"""`feint fairness`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from feint.cli import console
from feint.cli.commands import (
    Benign,
    Data,
    Decimal,
    Encoding,
    Header,
    Ignore,
    Jobs,
    Json,
    Label,
    Missing,
    ModelClass,
    Positive,
    Seed,
    Trees,
    Trust,
    app,
)
from feint.core.errors import FeintError


@app.command()
def fairness(
    model: Annotated[str, Argument(metavar="MODEL", help="A model file, or module:object.")],
    data: Data,
    label: Label,
    group: Annotated[str, Option(metavar="COL", help="The column that says which group a row is in.")],
    after: Annotated[
        str | None, Option(metavar="MODEL", help="A hardened or private model, to set beside the first.")
    ] = None,
    positive: Positive = None,
    benign: Benign = None,
    model_class: ModelClass = None,
    threshold: Annotated[float | None, Option(metavar="T", help="Where the first model flags.")] = None,
    after_threshold: Annotated[float | None, Option(metavar="T", help="Where the second does.")] = None,
    fpr: Annotated[float | None, Option(metavar="RATE", help="Or the share of benign rows that each flags.")] = None,
    threat: Annotated[Path | None, Option(metavar="FILE", help="Also measure evasion under this threat.")] = None,
    train: Annotated[Path | None, Option(metavar="FILE", help="Also measure these training rows' exposure.")] = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    ignore: Ignore = None,
    missing: Missing = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8-sig",
    header: Header = None,
    trust: Trust = False,
    trees: Trees = None,
    as_json: Json = False,
) -> None:
    """Compare how groups fare, before and after a defense."""
    from feint.auditing.fairness_files import fairness_files
    from feint.core.reading import Dialect
    from feint.core.record import strict_json

    if after is None and after_threshold is not None:
        raise FeintError("--after-threshold belongs to a second model. Name that with --after.")
    models = {"model": (model, threshold)}
    with console.progress() as stages:
        result = fairness_files(
            models if after is None else {"before": models["model"], "after": (after, after_threshold)},
            data,
            label,
            Dialect(encoding, decimal, tuple(missing or ()), header),
            group,
            threat_file=threat,
            train=train,
            ignore=ignore or (),
            trust=trust,
            trees=trees,
            classes=(positive, benign, model_class),
            fpr=fpr,
            seed=seed,
            n_jobs=jobs,
            progress=stages,
        )
    if as_json:
        found = {"gaps": result.gaps.to_dict("index"), "groups": result.table.reset_index().to_dict("records")}
        print(strict_json(found | {"notes": result.notes}, indent=2))
        return
    console.show_table(
        ["Group", "Model", *(name.replace("_", " ").capitalize() for name in result.brief)],
        [
            [console.printable(name), model, f"{rows:,}", *("" if math.isnan(each) else f"{each:.3g}" for each in rest)]
            for (model, name), rows, *rest in result.brief.itertuples(name=None)
        ],
    )
    for text in [*result.notes, result.verdict]:
        console.say(text)
