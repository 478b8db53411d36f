"""`feint harden`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from feint.cli import console
from feint.cli.commands import (
    Benign,
    Budget,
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
    ThreatFile,
    Trees,
    Trust,
    app,
)


@app.command()
def harden(
    model: Annotated[
        str, Argument(metavar="MODEL", help="A model file, or module:object. Most methods need the estimator.")
    ],
    train: Annotated[Path, Argument(metavar="TRAIN", help="The labelled training rows.")],
    label: Label,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the hardened model and the results.")],
    threat: ThreatFile = None,
    budget: Budget = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="A method from `feint list`. Repeatable.", show_default="all")
    ] = None,
    positive: Positive = None,
    benign: Benign = None,
    model_class: ModelClass = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="Where the model flags now. Its false-positive rate there is kept.")
    ] = None,
    fpr: Annotated[float | None, Option(metavar="RATE", help="Or the share of benign rows to flag.")] = None,
    max_loss: Annotated[
        float | None,
        Option(metavar="SHARE", help="The most clean detection to give up.", show_default="0.03 without --method"),
    ] = None,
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
    """Make a model that is harder to evade, and measure the gain."""
    from feint.auditing.coverage import grouped
    from feint.auditing.hardened_files import harden_files
    from feint.core.reading import Dialect
    from feint.core.record import strict_json

    with console.progress() as stages:
        result, record = harden_files(
            model,
            train,
            label,
            Dialect(encoding, decimal, tuple(missing or ()), header),
            out,
            threat_file=threat,
            ignore=ignore or (),
            trust=trust,
            trees=trees,
            positive=positive,
            benign=benign,
            model_class=model_class,
            method=method or None,
            budget=budget,
            threshold=threshold,
            fpr=fpr,
            max_loss=max_loss,
            seed=seed,
            n_jobs=jobs,
            progress=stages,
        )
    if as_json:
        print(strict_json(record, indent=2))
        return
    shares = ["false_positive_rate", "detected", "unbeaten", "proved"]
    console.show_table(
        ["Method", "Setting", "False positives", "Detected", "Unbeaten", "Proved", "Chosen"],
        [
            [
                row["method"],
                row["setting"],
                *("" if row[key] is None else f"{row[key]:.1%}" for key in shares),
                "yes" * row["chosen"],
            ]
            for row in record["candidates"]
        ],
    )
    for text in [
        *(f"Not run: {each.what}. {each.why}" for each in grouped(result.not_run)),
        *result.notes,
        result.verdict,
    ]:
        console.say(text)
    if record["model_file"]:
        print(f"Model: {out / record['model_file']}")
