"""A Combine datacard with its shapes. Merging changes only the histograms and the lines that name them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, atomic_path
from suffice.likelihood.datacards.card import Card, ProcessColumn, parse
from suffice.likelihood.datacards.model import to_model
from suffice.likelihood.datacards.shapes import (
    Histogram,
    Key,
    ShapeFiles,
    filled_in,
    pattern_of,
    write_shapes,
)
from suffice.likelihood.exports.datacard import shapes_path, write_card
from suffice.likelihood.figures import AsimovFigures
from suffice.likelihood.merging.sources import ModelSource
from suffice.likelihood.model import Model

# Put before the patterns, the first that keeps all histograms apart in one file.
_FOLDERS = ("", "$CHANNEL/", "$CHANNEL/$PROCESS/")


@dataclass(frozen=True, eq=False)
class Datacard(ModelSource):
    card: Card
    histograms: Mapping[Key, Histogram]
    mass: str | None
    paths: tuple[Path, ...] = ()  # the card first
    merges: Sequence[Mapping[str, Sequence[int]]] = field(default=())  # since it was read

    @classmethod
    def read(cls, path: Path, content: bytes, mass: str | None) -> Self:
        card, path = parse(content.decode("utf-8", "surrogateescape"), str(path)), path.absolute()
        with ExitStack() as stack:
            files = ShapeFiles(card, path.parent, mass, stack)
            return cls(card, files.histograms(), mass, (path, *files.opened))

    @cached_property
    def edges(self) -> Mapping[str, Floats]:
        found: dict[str, Floats] = {}
        for key, histogram in self.histograms.items():
            channel, process = key.column
            edges = found.setdefault(channel, histogram.edges)
            if len(edges) != len(histogram.edges):
                raise InputError(
                    f"In {channel!r} the histogram of {f'{process} {key.variation}'.strip()!r} has "
                    f"{len(histogram.values)} bins, and the first has {len(edges) - 1}."
                )
        for column, rate in self.card.rates.items():
            if rate and len(found.get(column.channel, ())) > 2 and Key(column) not in self.histograms:
                raise InputError(
                    f"{column.process!r} has no histogram in {column.channel!r}, whose others do."
                )
        return found

    @cached_property
    def sizes(self) -> Mapping[str, int]:
        return {name: len(self.edges.get(name, np.zeros(2))) - 1 for name in self.card.channels}

    @cached_property
    def figures(self) -> AsimovFigures:
        card = self.card
        if not any(rate for column, rate in card.rates.items() if column.process in card.signals):
            raise InputError(
                "The card has no signal. Give a process with a rate the number 0, or a negative one, "
                "on the second process line."
            )
        effects = (effect for own in card.effects.values() for effect in own)
        cautions = []
        if names := sorted({effect.parameter for effect in effects if effect.kind.startswith("shapeN")}):
            cautions.append(
                f"The figures take the shapeN {listing(names)} as shape, so Combine's may differ."
            )
        if others := [
            f"{column.process} in {column.channel}" for column in card.rates if self._is_rescaled(column)
        ]:
            cautions.append(
                f"The rate of {listing(others)} is not its histogram's sum. The figures follow the rate, "
                "as Combine does only with --X-no-check-norm."
            )
        return AsimovFigures(to_model(card, self.histograms, self.sizes), cautions)

    def _is_rescaled(self, column: ProcessColumn) -> bool:
        """Whether a rate is further from its histogram's sum than Combine allows."""
        rate, histogram = self.card.rates[column], self.histograms.get(Key(column))
        # A gmN line replaces the rate that the card gives.
        if histogram is None or any(effect.kind == "gmN" for effect in self.card.effects[column]):
            return False
        return rate > 0 and abs(histogram.values.sum() - rate) > 0.01 * max(rate, 1)

    @cached_property
    def model(self) -> Model:
        return replace(self.figures.model, crops=False)

    def merged(self, firsts: Mapping[str, Sequence[int]]) -> Self:
        histograms = {key: own.merged(firsts[key.column.channel]) for key, own in self.histograms.items()}
        return replace(self, histograms=histograms, merges=[*self.merges, firsts])

    def to_pyhf(self) -> None:
        return None

    def outputs(self, path: Path) -> list[Path]:
        return [path, shapes_path(path)] if self.histograms else [path]

    def save(self, path: PathLike, inputs: Iterable[PathLike]) -> None:
        if Path(path).suffix.lower() in (".json", ".gz", ".root"):
            raise InputError(f"Cannot write {path}: a datacard is written as a datacard, such as merged.txt.")
        inputs = [*inputs, *self.paths]
        if not self.histograms:
            with atomic_path(path, inputs) as scratch:
                scratch.write_bytes("".join(self.card.lines).encode("utf-8", "surrogateescape"))
            return
        histograms = {**self.histograms, **self._other_masses()}
        folder, named = self._named(histograms)
        text = self._text(shapes_path(path).name, folder)
        write_card(path, text, lambda scratch: write_shapes(scratch, named), inputs)

    def _other_masses(self) -> dict[Key, Histogram]:
        """Those with the same bins are merged alike, so that the new card still serves every mass."""
        with ExitStack() as stack:
            found = ShapeFiles(self.card, self.paths[0].parent, self.mass, stack).other_masses(
                list(self.histograms)
            )
        for firsts in self.merges:
            found = {
                key: own.merged(firsts[key.column.channel])
                for key, own in found.items()
                if len(own.values) > firsts[key.column.channel][-1]
            }
        return {
            key: own
            for key, own in found.items()
            if np.array_equal(own.edges, self.edges[key.column.channel])
        }

    def _prefix(self, folder: str, words: Sequence[str]) -> str:
        """A file that was named after its mass becomes a folder, so that no other mass finds these shapes."""
        return folder + ("$MASS/" if "$MASS" in words[0] else "")

    def _named(self, histograms: Mapping[Key, Histogram]) -> tuple[str, dict[str, Histogram]]:
        for folder in _FOLDERS:
            named = {}
            for key, histogram in histograms.items():
                line = self.card.shapes_line(key.column)
                assert line is not None
                pattern = self._prefix(folder, line.words) + str(pattern_of(line, key)).lstrip("/")
                named[filled_in(pattern, key, self.mass)] = histogram
            folders = {name.rpartition("/")[0] for name in named}
            if len(named) == len(histograms) and folders.isdisjoint(named):
                return folder, named
        raise InputError("The card's shapes lines give several of one process's histograms the same name.")

    def _text(self, shapes_file: str, folder: str) -> str:
        lines = self.card.lines.copy()
        for line in self.card.shapes.values():
            if line.words != ["FAKE"]:
                prefix = self._prefix(folder, line.words)
                # Words and the spaces between them alternate, so the layout and any comment stay.
                pieces = re.split(r"(\s+)", lines[line.number])
                places = [index for index, piece in enumerate(pieces) if piece.strip()][3:]
                words = [shapes_file, *(prefix + pattern.lstrip("/") for pattern in line.words[1:])]
                for place, old, new in zip(places, line.words, words, strict=False):
                    pieces[place] = new + pieces[place].removeprefix(old)
                lines[line.number] = "".join(pieces)
        return "".join(lines)
