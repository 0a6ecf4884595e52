"""Summaries as HTML. Every value passes through the template engine's escaping."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from suffice.display.summary import Summary, cell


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
