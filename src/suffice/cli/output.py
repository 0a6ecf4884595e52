"""The ways that every command answers: a summary or JSON, and on request a page."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from suffice.core.errors import InputError
from suffice.core.files import check_output
from suffice.display.summary import Summary, plain

AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON object in place of the summary.")]
Report = Annotated[Path | None, Parameter(help="Write a self-contained page, such as report.html.")]

typed: ContextVar[tuple[str, ...]] = ContextVar("the command's arguments", default=())


def show(summary: Summary, fields: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(plain(fields), allow_nan=False) if as_json else summary.text(), flush=True)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse destinations that cannot work, before any time is spent."""
    places = [check_output(path, inputs).resolve() for path in outputs if path]
    if len(set(places)) < len(places):
        raise InputError("Two outputs have the same name. Give each its own.")


def write_page(
    path: Path, summary: Summary, plots: Mapping[str, Callable[[Any], object]], inputs: Sequence[Path]
) -> None:
    """`plots` maps captions to functions that draw on given axes."""
    from suffice.display.pages import write_report

    write_report(path, summary, plots, ["suffice", *typed.get()], inputs)
