"""`feint sanitize` and `feint inspect`."""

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
    MailLabel,
    Missing,
    Positive,
    Seed,
    Trust,
    app,
)

_SHOWN = 10


@app.command()
def sanitize(
    model: Annotated[str, Argument(metavar="MODEL", help="An estimator in a skops or pickle file, or module:object.")],
    train: Annotated[Path, Argument(metavar="TRAIN", help="The labelled training rows. The file is not changed.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for a copy of the rows, with their scores.")],
    label: MailLabel = "",
    trusted: Annotated[Path | None, Option(metavar="FILE", help="Other labelled rows, known to be clean.")] = None,
    defense: Annotated[
        str | None, Option(metavar="NAME", help="A sanitizer from `feint list`.", show_default="high-loss")
    ] = None,
    positive: Positive = None,
    benign: Benign = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    ignore: Ignore = None,
    missing: Missing = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8-sig",
    header: Header = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Score how suspicious each training row is. Nothing is deleted."""
    from feint.auditing.sanitized_files import SCORES, sanitize_files
    from feint.core.reading import Dialect
    from feint.core.record import strict_json

    with console.progress() as stages:
        stages("Scoring the training rows", 0)
        result, record = sanitize_files(
            model,
            train,
            label,
            Dialect(encoding, decimal, tuple(missing or ()), header),
            out,
            trusted=trusted,
            ignore=ignore or (),
            trust=trust,
            positive=positive,
            benign=benign,
            defense=defense,
            seed=seed,
            n_jobs=jobs,
        )
    if as_json:
        print(strict_json(record, indent=2))
        return
    worst = result.table.reset_index(drop=True).nlargest(_SHOWN, "suspicion").itertuples()
    console.show_table(
        ["Row", "Label", "Suspicion", "Keep"],
        [[str(row), str(given), f"{score:.2f}", "yes" if keep else "no"] for row, given, score, keep in worst],
    )
    for text in [result.verdict, *result.notes]:
        console.say(text)
    print(f"Scores: {out / SCORES}")


@app.command()
def inspect(
    model: Annotated[str, Argument(metavar="MODEL", help="An ONNX or PyTorch network, or module:object.")],
    data: Data,
    label: Label,
    steps: Annotated[int, Option(metavar="N", help="Steps of the search for each class's trigger.")] = 200,
    seed: Seed = 0,
    ignore: Ignore = None,
    missing: Missing = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8-sig",
    header: Header = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Look for a backdoor in a network, from clean rows alone."""
    from feint.auditing.fitting import read_for
    from feint.core.reading import Dialect
    from feint.core.record import strict_json
    from feint.defenses.reconstruction import inspect_network
    from feint.models.loading import load_as_stored
    from feint.models.recognise import as_detector

    with console.progress() as stages:
        stages("Searching for triggers", 0)
        detector = as_detector(load_as_stored(model, trust))
        rows = read_for(
            detector, data, label, Dialect(encoding, decimal, tuple(missing or ()), header), ignore or (), None
        )
        result = inspect_network(detector, rows.X, steps=steps, seed=seed)
    if as_json:
        print(
            strict_json(
                {"suspects": result.suspects, "classes": result.table.reset_index().to_dict("records")}, indent=2
            )
        )
        return
    console.show_table(
        ["Class", "Trigger's size", "Success", "Anomaly", "Suspect"],
        [
            [str(name), f"{size:.1f}", f"{success:.0%}", f"{anomaly:.1f}", "yes" * suspect]
            for name, size, success, anomaly, suspect in result.table.itertuples()
        ],
    )
    console.say(result.verdict)
