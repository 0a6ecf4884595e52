"""The one look of every plot, and how plots get their axes and reach a file."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, atomic_path
from suffice.display.summary import cell

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, YELLOW = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
GREY = "#666666"
SIZE = (6.4, 4.2)


def literal(text: object) -> str:
    """Keep users' text as text: Matplotlib would read dollar signs as mathematics."""
    return cell(text).replace("$", r"\$")


def short(text: object, width: int = 40) -> str:
    """Return a name as `literal` does, without the middle of one that would crowd out the plot."""
    name, half = cell(text), width // 2
    return literal(name if len(name) <= width else f"{name[:half]}…{name[1 - half :]}")


def headline(ax: Axes, *sentences: str) -> None:
    ax.set_title("\n".join(textwrap.fill(text, 52) for text in sentences if text), loc="left", fontsize=11)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> None:
    """The names are set afterwards, since Matplotlib may hide those that start with an underscore."""
    box = ax.legend(
        [artist for artist, _ in entries], ["-"] * len(entries), frameon=False, fontsize=9, **options
    )
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set_text(name)


def prepare(ax: Axes | None) -> Axes:
    """Style the caller's axes, or new pyplot ones."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def detached_figure(**options: Any) -> Figure:
    """Return a figure that needs no screen and that pyplot does not keep."""
    return Figure(**{"figsize": SIZE, "layout": "constrained", **options})


def save_figure(figure: Figure, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    ending, known = Path(path).suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes()
    if ending not in known:
        raise InputError(f"Cannot write the plot {path}: end its name with one of {listing(known, 20)}.")
    with atomic_path(path, inputs) as scratch:
        figure.savefig(scratch, format=ending, dpi=150)
