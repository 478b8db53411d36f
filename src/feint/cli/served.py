"""The options for a model that is given by its URL."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from feint.core.errors import FeintError

if TYPE_CHECKING:
    from feint.models.served import Endpoint

Batch = Annotated[int | None, Option(metavar="N", help="For a URL: the most rows in a request.", show_default="500")]
Rate = Annotated[
    float | None, Option(metavar="N", help="For a URL: the most requests in a second.", show_default="no limit")
]
Timeout = Annotated[float | None, Option(metavar="S", help="For a URL: seconds to wait for it.", show_default="30")]
Retries = Annotated[int | None, Option(metavar="N", help="For a URL: retries of a failed request.", show_default="4")]
TokenVariable = Annotated[
    str | None, Option(metavar="NAME", help="For a URL: the variable with its token.", show_default="FEINT_TOKEN")
]
ModelOutput = Annotated[str | None, Option(metavar="NAME", help="For a URL: the output to read, if it has several.")]
Tensor = Annotated[str | None, Option(metavar="NAME", help="For a URL: send the rows as one tensor of this name.")]
Datatype = Annotated[
    str | None, Option(metavar="NAME", help="For a URL: send numbers as, say, FP32.", show_default="what it declares")
]
DryRun = Annotated[bool, Option("--dry-run", help="For a URL: print the planned queries, and send nothing.")]


def endpoint_for(model: str, dry_run: bool = False, **settings: Any) -> "Endpoint | None":
    """None if the model is no URL. `settings` are `Endpoint`'s own, with None for those that were not typed."""
    from feint.models.loading import is_url

    given = {name: value for name, value in settings.items() if value is not None}
    if is_url(model):
        from feint.models.served import Endpoint

        return Endpoint(model, **given)
    if typed := [*given, *["dry_run"] * dry_run]:
        option = {"output": "model-output"}.get(typed[0], typed[0].replace("_", "-"))
        raise FeintError(f"--{option} is for a served model, and {model} is no URL. Leave it out.")
    return None
