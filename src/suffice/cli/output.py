"""The two ways that every command prints."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from cyclopts import Parameter

from suffice.display.summary import Summary, plain

AsJson = Annotated[bool, Parameter(name="--json", help="Print one JSON object in place of the summary.")]


def show(summary: Summary, fields: Mapping[str, Any], as_json: bool) -> None:
    print(json.dumps(plain(fields), allow_nan=False) if as_json else summary.text(), flush=True)
