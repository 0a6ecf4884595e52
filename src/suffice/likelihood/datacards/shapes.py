"""The ROOT histograms of a datacard: finding them, merging their bins, and writing them back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, require
from suffice.likelihood.datacards.card import Card, ProcessColumn, ShapesLine
from suffice.likelihood.exports.names import DATA

_STATISTICS = ("fEntries", "fTsumw", "fTsumw2", "fTsumwx", "fTsumwx2")


class Key(NamedTuple):
    column: ProcessColumn
    variation: str = ""  # with its Up or Down
    mass: str | None = None  # if it is another than the one that is fitted


class Histogram(NamedTuple):
    """`contents` and `squares` have the underflow and the overflow at their ends. Combine reads neither."""

    contents: Floats
    squares: Floats | None
    edges: Floats
    title: str
    axis_title: str
    statistics: tuple[float, ...]

    @property
    def values(self) -> Floats:
        return self.contents[1:-1]

    def merged(self, firsts: Sequence[int]) -> "Histogram":
        starts = np.array([-1, *firsts, len(self.values)]) + 1
        return self._replace(
            contents=np.add.reduceat(self.contents, starts),
            squares=None if self.squares is None else np.add.reduceat(self.squares, starts),
            edges=self.edges[starts[1:] - 1],
        )


def filled_in(pattern: str, key: Key, mass: str | None) -> str:
    """Replace a pattern's keywords. $MASS stays if there is none."""
    words = {"PROCESS": key.column.process, "CHANNEL": key.column.channel, "SYSTEMATIC": key.variation}
    words["MASS"] = key.mass or mass or "$MASS"
    return re.sub(r"\$(PROCESS|CHANNEL|SYSTEMATIC|MASS)", lambda match: words[match[1]], pattern)


def pattern_of(line: ShapesLine, key: Key) -> str | None:
    return next(iter(line.words[2:]), None) if key.variation else line.words[1]


class ShapeFiles:
    """Reads the histograms of one card. Its paths are relative to its folder, or else to the current one."""

    def __init__(self, card: Card, folder: Path, mass: str | None, stack: ExitStack) -> None:
        self.card, self.folder, self.mass, self.stack = card, folder, mass, stack
        self.opened: dict[Path, Any] = {}
        self._names: dict[str, tuple[Any, dict[str, None]]] = {}

    def histograms(self) -> dict[Key, Histogram]:
        """Read all that the card names, for its mass. Those that a fit needs, and any data, must be there."""
        found = {}
        for column in [*self.card.rates, *(ProcessColumn(channel, DATA) for channel in self.card.channels)]:
            line = self.card.shapes_line(column)
            if line is None:
                continue
            is_used = bool(self.card.rates.get(column, self.card.has_observation))
            effects = self.card.effects.get(column, [])
            needed = {
                "",
                *(own.histogram for own in effects if own.kind.startswith("shape") and own.kind != "shape?"),
            }
            for name in ["", *sorted(self.card.varied.get(column, ()))]:
                for side in ("Up", "Down") if name else ("",):
                    key = Key(column, name + side)
                    if (histogram := self._read(line, key, is_used and name in needed)) is not None:
                        found[key] = histogram
        return found

    def other_masses(self, keys: Sequence[Key]) -> dict[Key, Histogram]:
        """Read the same histograms for every other mass that their files hold."""
        found, masses = {}, dict[ProcessColumn, list[str]]()
        for key in keys:
            line = self.card.shapes_line(key.column)
            if line is None or "$MASS" not in (pattern_of(line, key) or ""):
                continue
            if key.column not in masses:
                parts = filled_in(line.words[1], Key(key.column), None).split("$MASS")
                expression = re.compile(r"(\d+(?:\.\d+)?)".join(map(re.escape, parts)))
                matches = map(expression.fullmatch, self._file(line, key)[1] if len(parts) > 1 else ())
                masses[key.column] = [match[1] for match in matches if match and match[1] != self.mass]
            for mass in masses[key.column] if "$MASS" not in line.words[0] else ():
                if (histogram := self._read(line, key._replace(mass=mass), False)) is not None:
                    found[key._replace(mass=mass)] = histogram
        return found

    def _read(self, line: ShapesLine, key: Key, is_needed: bool) -> Histogram | None:
        pattern, (channel, process) = pattern_of(line, key), key.column
        if pattern is None:
            if is_needed:
                raise InputError(
                    f"The shapes line of {process!r} in {channel!r} has no pattern for {key.variation}."
                )
            return None
        name = self._resolved(pattern, key).strip("/")
        file, names = self._file(line, key)
        if name not in names:
            if is_needed:
                raise InputError(
                    f"{line.words[0]} has no histogram {name!r}, which {process!r} in {channel!r} needs."
                )
            return None
        with _reading(f"{name!r} in {line.words[0]}"):
            own = file[name]
            if not own.classname.startswith("TH1"):
                raise InputError(
                    f"{name!r} in {line.words[0]} is a {own.classname}. Only a TH1's bins can be merged."
                )
            axis, squares = own.member("fXaxis"), np.asarray(own.member("fSumw2"), np.float64)
            histogram = Histogram(
                np.asarray(own.values(flow=True), np.float64),
                squares if len(squares) else None,
                np.asarray(axis.edges(), np.float64),
                own.member("fTitle"),
                axis.member("fTitle"),
                tuple(map(own.member, _STATISTICS)),
            )
        if not np.isfinite(histogram.values).all() or not np.isfinite(squares[1:-1]).all():
            raise InputError(f"{name!r} in {line.words[0]} has a bin that is not finite.")
        return histogram

    def _resolved(self, pattern: str, key: Key) -> str:
        text = filled_in(pattern, key, self.mass)
        if "$MASS" in text:
            raise InputError(f"The card's shapes {pattern!r} depend on $MASS. Give mass= (--mass).")
        if keyword := re.search(r"\$[A-Z]+", text):
            raise InputError(
                f"The card's shapes {pattern!r} have the keyword {keyword[0]}. Write its value in."
            )
        return text

    def _file(self, line: ShapesLine, key: Key) -> tuple[Any, dict[str, None]]:
        name = self._resolved(line.words[0], key)
        if name not in self._names:
            uproot = require("uproot", "hep", "Reading a datacard's shapes")
            with _reading(f"the shapes file {name}"):
                path = next((own for own in (self.folder / name, Path(name)) if own.is_file()), None)
                if path is None:
                    raise InputError(f"The card names the shapes file {name}, which is not in {self.folder}.")
                # uproot gets an open file, so that it never reads a name as a URL.
                stream = self.stack.enter_context(path.open("rb"))
                file = self.stack.enter_context(uproot.open(stream))
                self._names[name] = file, dict.fromkeys(file.keys(cycle=False))
            self.opened[path.resolve()] = file
        return self._names[name]


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """uproot and its codecs report a damaged file with errors of many types."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {what}, which may be damaged: {str(error).strip().partition(chr(10))[0][:120]}"
        ) from error


def write_shapes(path: Path, histograms: Mapping[str, Histogram]) -> None:
    uproot = require("uproot", "hep", "Writing a ROOT file")
    make = uproot.writing.identify
    objects = {}
    for name, own in histograms.items():
        size, low, high = len(own.values), own.edges[0], own.edges[-1]
        is_regular = np.array_equal(own.edges, np.linspace(low, high, size + 1))
        axis = make.to_TAxis("xaxis", own.axis_title, size, low, high, None if is_regular else own.edges)
        squares = np.zeros(0) if own.squares is None else own.squares
        objects[name] = make.to_TH1x(
            name.rpartition("/")[2], own.title, own.contents, *own.statistics, squares, axis
        )
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        file.update(objects)
