"""`feint audit`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from feint.cli import console, served
from feint.cli.commands import (
    Benign,
    Budget,
    Decimal,
    Encoding,
    FailIf,
    Header,
    Ignore,
    Jobs,
    Json,
    MailLabel,
    Missing,
    ModelClass,
    Positive,
    Seed,
    ThreatFile,
    Trees,
    Trust,
    app,
    enforce,
)
from feint.cli.verdict import show_verdict
from feint.core.errors import FeintError, ModelError

_CHECKPOINT = ".feint-checkpoint"


@app.command()
def audit(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL", help="A tree library's, ONNX, skops, PyTorch or pickle file, module:object, or a URL."
        ),
    ],
    data: Annotated[Path, Argument(metavar="DATA", help="A table of labelled rows, or a folder of mail.")],
    label: MailLabel = "",
    positive: Positive = None,
    benign: Benign = None,
    model_class: ModelClass = None,
    threshold: Annotated[float | None, Option(metavar="T", help="Flag at this probability or more.")] = None,
    fpr: Annotated[float | None, Option(metavar="RATE", help="Or flag at most this share of benign rows.")] = None,
    threat: ThreatFile = None,
    budget: Budget = None,
    gain: Annotated[
        float | None, Option(metavar="G", help="What an evasion is worth to them.", show_default="the budget")
    ] = None,
    by: Annotated[str | None, Option(metavar="COL", help="Break the results down by this column.")] = None,
    weight: Annotated[str | None, Option(metavar="COL", help="Also weigh them by this one.")] = None,
    train: Annotated[
        Path | None, Option(metavar="FILE", help="The training rows, for poisoning, privacy and an attacker's replica.")
    ] = None,
    only: Annotated[str | None, Option(metavar="SECTIONS", help="Some of evasion,poisoning,privacy.")] = None,
    effort: Annotated[str, Option(metavar="LEVEL", help="quick, standard or thorough.")] = "standard",
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for the report and the results.")] = None,
    checkpoint: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where finished work is kept, to resume.", show_default="in --out, unless redacted"),
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
    fail_if: FailIf = None,
    redact: Annotated[bool, Option("--redact", help="Leave examples and all row contents out.")] = False,
    advice: Annotated[bool | None, Option(help="Measure which columns are most worth protecting.")] = None,
    ladder: Annotated[bool | None, Option(help="Measure what attackers with less access pay.")] = None,
    replica: Annotated[bool, Option(help="With --train, refit the model for the adversarial failure curve.")] = True,
    fraction: Annotated[
        list[float] | None,
        Option(metavar="SHARE", help="A share of the training rows to poison. Repeatable.", show_default="1% to 10%"),
    ] = None,
    retune: Annotated[bool, Option("--retune", help="Set the threshold again after training on poison.")] = False,
    tolerance: Annotated[
        float | None,
        Option(metavar="SHARE", help="The rise in misses or false alarms that counts as broken.", show_default="0.05"),
    ] = None,
    shadows: Annotated[
        int | None, Option(metavar="N", help="Models that the attacker on privacy trains.", show_default="16")
    ] = None,
    sequential: Annotated[bool, Option("--sequential", help="Query a model with a memory one row at a time.")] = False,
    repeats: Annotated[int | None, Option(metavar="N", help="Replays of each evasion, for a randomized model.")] = None,
    attack: Annotated[
        str | None, Option(metavar="NAME", help="One method from `feint list`.", show_default="the strongest")
    ] = None,
    queries: Annotated[int | None, Option(metavar="N", help="The most model queries for one row.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="The most time for one row.")] = None,
    batch: served.Batch = None,
    rate: served.Rate = None,
    timeout: served.Timeout = None,
    retries: served.Retries = None,
    token_variable: served.TokenVariable = None,
    model_output: served.ModelOutput = None,
    tensor: served.Tensor = None,
    datatype: served.Datatype = None,
    dry_run: served.DryRun = False,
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
    """Find and prove each malicious row's cheapest evasion, and with --train, measure poisoning and privacy."""
    from feint.auditing.checkpoints import Checkpoint
    from feint.auditing.effort import level_of
    from feint.auditing.files import audit_files
    from feint.auditing.gates import Gate
    from feint.auditing.locking import holding
    from feint.auditing.storage import check_audit_folder
    from feint.auditing.summary import flatten
    from feint.cli.redaction import masking_errors, typed_words
    from feint.core.reading import Dialect
    from feint.core.record import strict_json

    gates, level = [Gate.parse(text) for text in fail_if or ()], level_of(effort)
    if threat is None and any(gate.section != "privacy" for gate in gates):
        raise FeintError(
            "--fail-if needs --threat, since inferred costs move with the data. Start one with `feint init`."
        )
    if gates and dry_run:
        raise FeintError("--dry-run measures nothing, so --fail-if could not be checked. Leave one of them out.")
    given = {"fractions": fraction or None, "retune": retune or None, "tolerance": tolerance}
    changed: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    pace = {"batch": batch, "rate": rate, "timeout": timeout, "retries": retries, "token_variable": token_variable}
    endpoint = served.endpoint_for(model, dry_run, **pace, output=model_output, tensor=tensor, datatype=datatype)
    if out:
        check_audit_folder(out, redact, inputs=[None if endpoint else Path(model), data, train, threat])

    def announce(plan: str) -> None:
        if dry_run:
            raise _Planned(plan)
        print(plan, file=sys.stderr)

    # A checkpoint holds evasions, and a redacted folder may be published even if the run fails.
    for left in (out / _CHECKPOINT, out / "partial" / "examples.csv") if out and redact else ():
        if left.exists():
            raise FeintError(f"{left} holds rows from a run that was not redacted. Delete it, or give another folder.")
    if out and redact and checkpoint and checkpoint.resolve().is_relative_to(out.resolve()):
        raise FeintError(f"A checkpoint holds rows, so it cannot be inside the redacted {out}. Give another folder.")
    own = Checkpoint(out / _CHECKPOINT) if out and not (checkpoint or redact) else None
    public = typed_words(threat)
    with masking_errors(public) if redact else nullcontext():
        with (
            _ending_at_the_plan(),
            holding(out) if out else nullcontext(),
            console.progress() as stages,
            _keeping_partial(out, redact),
        ):
            result = audit_files(
                endpoint or model,
                data,
                label,
                Dialect(encoding, decimal, tuple(missing or ()), header),
                threat_file=threat,
                budget=budget,
                train=train,
                ignore=ignore or (),
                trust=trust,
                trees=trees,
                positive=positive,
                benign=benign,
                model_class=model_class,
                by=by,
                weight=weight,
                threshold=threshold,
                fpr=fpr,
                gain=gain,
                advice=advice,
                ladder=ladder,
                replica=replica,
                sequential=sequential,
                repeats=repeats,
                only=only and [section.strip() for section in only.split(",")],
                poisoning=replace(level.poisoning, **changed) if changed else None,
                privacy=None if shadows is None else replace(level.privacy, shadows=shadows),
                attack=attack,
                queries=queries,
                seconds=seconds,
                seed=seed,
                n_jobs=jobs,
                announce=announce,
                on_columns=public.extend,
                effort=effort,
                checkpoint=checkpoint or own,
                scheduler=scheduler,
                progress=stages,
            )
            if out:
                result.save(out, redact)
            if own:
                own.discard()
        shown = result.redacted() if redact else result
        public += flatten(shown.summary)
        if as_json:
            print(strict_json(shown.summary, indent=2))
            for flaw in shown.record.flaws:
                print(console.printable(flaw.why), file=sys.stderr)
        else:
            show_verdict(shown, out)
        enforce(gates, flatten(result.summary), result.record.flaws)


class _Planned(Exception):
    """Ends a dry run."""


@contextmanager
def _ending_at_the_plan() -> Iterator[None]:
    try:
        yield
    except _Planned as plan:
        print(plan)
        raise Exit from None


@contextmanager
def _keeping_partial(out: Path | None, redact: bool) -> Iterator[None]:
    """If the model fails on the way, what was done goes to a folder of its own, and earlier results stay."""
    try:
        yield
    except ModelError as error:
        if out and error.partial:
            error.partial.save(out / "partial", redact)
            print(f"The rows finished so far are in {out / 'partial'}.", file=sys.stderr)
        raise
