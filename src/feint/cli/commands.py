"""The commands and their options."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import feint
from feint.cli import console
from feint.cli.verdict import show_verdict

if TYPE_CHECKING:
    from feint.auditing.gates import Gate
    from feint.core.record import Flaw

GATE_HELD = 1

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Data = Annotated[
    Path, Argument(metavar="DATA", help="Labelled rows: CSV, TSV, Parquet, xlsx, JSONL, Zeek, ARFF, NumPy or svmlight.")
]
Label = Annotated[str, Option(metavar="COL", help="The column of true labels.")]
MailLabel = Annotated[
    str, Option("--label", metavar="COL", help="The column of true labels. A folder of mail has none.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="A column to leave out, such as an id. Repeatable.")]
Missing = Annotated[list[str] | None, Option(metavar="TEXT", help="Text that marks a missing value. Repeatable.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, if the file leaves it in doubt.")]
Encoding = Annotated[str, Option(metavar="NAME", help="The data's text encoding.", show_default="utf-8")]
Header = Annotated[
    str | None,
    Option(metavar="NAMES", help="For a file without one: its columns, as in a,b,c, or none to number them from 0."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Positive = Annotated[str | None, Option(metavar="VALUE", help="The malicious label.")]
Benign = Annotated[str | None, Option(metavar="VALUE", help="Or the harmless one, which rows must reach.")]
ModelClass = Annotated[str | None, Option(metavar="VALUE", help="The model's class for that label, if in doubt.")]
ThreatFile = Annotated[Path | None, Option(metavar="FILE", help="The threat. Without it, one is inferred.")]
Budget = Annotated[float | None, Option(metavar="B", help="The most that the attacker pays. Overrides the file.")]
Jobs = Annotated[int, Option(metavar="N", help="Threads, or processes for refits.", show_default="every core")]
Seed = Annotated[int, Option(metavar="N", help="Seeds every random choice.")]
Trust = Annotated[bool, Option("--trust", help="Load a model file that could run code.")]
Trees = Annotated[
    str | None, Option(metavar="WHICH", help="The trees that you serve of an early-stopped XGBoost file: best or all.")
]
FailIf = Annotated[
    list[str] | None, Option(metavar="CONDITION", help='Exit with 1 if, say, "evasion.at_risk > 0.2". Repeatable.')
]


def _version(asked: bool) -> None:
    if asked:
        print(f"feint {feint.__version__}")
        raise typer.Exit


@app.callback()
def _feint(version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False) -> None:
    """Find and prove what it costs an attacker to evade, poison or pry into a machine-learning detector."""


@app.command()
def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder for the report.")] = Path("feint-demo")) -> None:
    """Audit a small forest, with no files needed."""
    from feint.auditing.demo import run_demo
    from feint.auditing.storage import check_folder

    check_folder(out)
    with console.progress() as stages:
        result = run_demo(stages)
    result.save(out)
    show_verdict(result, out)


@app.command()
def init(
    data: Data,
    label: MailLabel = "",
    ignore: Ignore = None,
    missing: Missing = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8-sig",
    header: Header = None,
) -> None:
    """Print a commented threat file to edit."""
    from feint.auditing.files import template_for
    from feint.core.reading import Dialect

    sys.stdout.buffer.write(
        template_for(data, label, Dialect(encoding, decimal, tuple(missing or ()), header), ignore or ()).encode()
    )


@app.command()
def compare(
    baseline: Annotated[Path, Argument(metavar="BASELINE", help="The earlier run's folder.")],
    candidate: Annotated[Path, Argument(metavar="CANDIDATE", help="The later one's.")],
    fail_if: Annotated[
        list[str] | None,
        Option(metavar="CONDITION", help='Exit with 1 if, say, "change.evasion.at_risk > 0.02". Repeatable.'),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what changed between two audits under one threat."""
    from feint.auditing.gates import Gate
    from feint.core.record import strict_json

    gates = [Gate.parse(text) for text in fail_if or ()]
    comparison = feint.compare(baseline, candidate)
    if as_json:
        print(strict_json({**comparison.table.to_dict(), "newly_at_risk": comparison.newly_at_risk}, indent=2))
    else:
        rows = comparison.table[~comparison.table.index.str.contains("_ci_")].dropna().itertuples()
        console.show_table(
            ["", "Baseline", "Candidate", "Change"],
            [[key, f"{old:.4g}", f"{new:.4g}", f"{change:+.4g}"] for key, old, new, change in rows],
        )
        for note in comparison.notes:
            console.say(note)
        if comparison.newly_at_risk is None:
            print("The runs are of different rows, or have no budget, so rows are not matched one to one.")
        else:
            print(f"Rows that were proved safe and no longer are: {len(comparison.newly_at_risk):,}")
    enforce(gates, comparison.figures, comparison.flaws["candidate"], comparison.flaws["baseline"])


@app.command("list")
def list_methods(as_json: Json = False) -> None:
    """List the methods, and what each needs."""
    import json
    from dataclasses import asdict

    cards = feint.catalog()
    if as_json:
        print(json.dumps([asdict(card) for card in cards], indent=2))
    else:
        rows = [
            [card.name, card.family, card.access, ", ".join(card.needs), "yes" * card.proves, card.summary]
            for card in cards
        ]
        console.show_table(["Method", "Family", "Access", "Needs", "Proves", "What it does"], rows)


def enforce(gates: list["Gate"], figures: dict[str, float], *flaws: list["Flaw"]) -> None:
    """`flaws` are the run's, and in a comparison then the baseline's."""
    held = [gate for gate in gates if gate.holds(figures)]
    for gate in held:
        print(f"Failed: {gate.text} (it is {figures[gate.key]:.6g})", file=sys.stderr)
    if held:
        raise typer.Exit(GATE_HELD)
    for gate in gates:
        gate.refuse_flawed(*flaws)
