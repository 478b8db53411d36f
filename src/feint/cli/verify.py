"""`feint verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import feint
from feint.cli import console
from feint.cli.commands import GATE_HELD, Jobs, Json, Seed, app
from feint.core.errors import DataError


@app.command()
def verify(
    network: Annotated[Path, Argument(metavar="NET", help="An ONNX network.")],
    claim: Annotated[Path, Argument(metavar="PROPERTY", help="A VNN-LIB file, which describes the unsafe case.")],
    seconds: Annotated[float, Option(metavar="S", help="The time after which the verdict is unknown.")] = 60,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 unless the property is proved to hold.")] = False,
    jobs: Jobs = -1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Prove that a network has a property, or find an input that breaks it."""
    from feint.core.record import strict_json

    result = feint.verify(network, claim, seconds, seed, jobs)
    if as_json:
        example = {"example": result.example, "outputs": result.outputs}
        lists = {key: None if values is None else values.tolist() for key, values in example.items()}
        print(strict_json({"verdict": result.verdict, **lists, "seconds": result.seconds, "notes": result.notes}))
    else:
        print(result.verdict)
        for note in (f"{result.meaning[0].upper()}{result.meaning[1:]}.", *result.notes):
            console.say(note)
        for name, value in result.table["value"].items():
            print(f"{name} = {value!r}")
    if strict and result.verdict != "holds":
        raise Exit(GATE_HELD)
    if strict and result.is_vacuous:
        raise DataError(f"--strict cannot pass, since no input meets the bounds in {claim}. Check their order.")
