"""Summaries as HTML. Every value passes through the template engine's escaping."""

import base64
import io
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from suffice import __version__
from suffice.core.files import PathLike, write_text
from suffice.display.summary import Summary, cell

Drawer = Callable[[Any], object]
PICTURE = (5.4, 3.9)  # inches: small, so that its text is still legible on a phone


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("suffice.display"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cell"] = cell
    return environment


def fragment(summary: Summary) -> str:
    """Render a summary for a notebook."""
    return _templates().get_template("summary.html").render(summary=summary)


def write_report(
    path: PathLike,
    summary: Summary,
    plots: Mapping[str, Drawer],
    command: Sequence[str],
    inputs: Iterable[PathLike] = (),
) -> None:
    """Write one page that needs no other file. `plots` maps captions to functions that draw on given axes."""
    page = _templates().get_template("report.html")
    text = page.render(
        summary=summary,
        pictures={caption: _picture(draw) for caption, draw in plots.items()},
        command=shlex.join(command),
        version=__version__,
    )
    write_text(path, text, inputs)


def _picture(draw: Drawer) -> str:
    from suffice.display.style import detached_figure

    figure, png = detached_figure(figsize=PICTURE), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(png, format="png", dpi=180)
    return base64.b64encode(png.getvalue()).decode()
