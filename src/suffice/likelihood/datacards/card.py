"""The text of a datacard, as data. Nothing in it is ever executed."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from suffice.core.errors import InputError, listing
from suffice.likelihood.builder import Parameter
from suffice.likelihood.datacards.formulas import powers_of

# The nominal value, the bounds and the width that Combine gives each kind of nuisance.
_NUISANCES = {
    "lnN": (0.0, -7.0, 7.0, 1.0),
    "lnU": (0.0, -1.0, 1.0, math.inf),
    "shape": (0.0, -4.0, 4.0, 1.0),
    "shape?": (0.0, -7.0, 7.0, 1.0),
    "shapeN": (0.0, -7.0, 7.0, 1.0),
    "shapeN2": (0.0, -7.0, 7.0, 1.0),
    "shapeU": (0.0, -1.0, 1.0, math.inf),
    "trG": (0.0, -7.0, 7.0, 1.0),
    "gmM": (1.0, 0.01, math.inf, math.inf),
    "gmN": (1.0, 1e-10, math.inf, math.inf),
    "unif": (0.0, -1.0, 1.0, math.inf),
}
_ARGUMENTS = {"gmN": 1, "unif": 2}


class ProcessColumn(NamedTuple):
    channel: str
    process: str


class ShapesLine(NamedTuple):
    number: int  # from 0
    words: list[str]  # the file, then the patterns of the nominal and the varied histograms


class Effect(NamedTuple):
    """What one nuisance does to one column."""

    parameter: str
    kind: str
    values: tuple[float, ...]  # one number, or down and up
    histogram: str  # the name that $SYSTEMATIC stands for


class BinErrors(NamedTuple):
    """An autoMCStats line."""

    threshold: float
    counts_signal: bool
    splits_normalisation: bool


@dataclass
class Card:
    lines: list[str]
    shapes: dict[ProcessColumn, ShapesLine] = field(default_factory=dict)
    rates: dict[ProcessColumn, float] = field(default_factory=dict)
    signals: set[str] = field(default_factory=set)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    effects: dict[ProcessColumn, list[Effect]] = field(default_factory=dict)
    rate_parameters: dict[ProcessColumn, dict[str, None]] = field(default_factory=dict)
    formulas: dict[str, tuple[float, dict[str, float]]] = field(default_factory=dict)
    bin_errors: dict[str, BinErrors] = field(default_factory=dict)
    varied: dict[ProcessColumn, set[str]] = field(default_factory=dict)  # also those that an edit drops
    has_observation: bool = False

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(column.channel for column in self.rates))

    def shapes_line(self, column: ProcessColumn) -> ShapesLine | None:
        """Return the line that has a column's histograms, or None if it only counts."""
        keys = [
            ProcessColumn(channel, process)
            for channel in (column.channel, "*")
            for process in (column.process, "*")
        ]
        line = next((self.shapes[key] for key in keys if key in self.shapes), None)
        if line is None and self.shapes:
            raise InputError(f"No shapes line covers {column.process!r} in {column.channel!r}.")
        return None if line is None or line.words == ["FAKE"] else line

    def factors(self, name: str, depth: int = 0) -> tuple[float, dict[str, float]]:
        """Resolve a rateParam into a constant, and the power of each parameter."""
        if name not in self.formulas and name in self.parameters:
            return 1.0, {name: 1.0}
        if name not in self.formulas or depth > 20:
            raise InputError(f"A rateParam's formula needs {name!r}, which the card does not define.")
        constant, arguments = self.formulas[name]
        powers: dict[str, float] = {}
        for argument, power in arguments.items():
            inner, own = self.factors(argument, depth + 1)
            constant *= inner**power
            for key, value in own.items():
                powers[key] = powers.get(key, 0.0) + power * value
        return constant, powers


def parse(text: str, name: str) -> Card:
    # Unlike str.splitlines, this does not end a comment at a form feed or a Unicode separator.
    card = Card(io.StringIO(text, newline="").readlines())
    rows = ((number, words) for number, line in enumerate(card.lines) if (words := _words(line)))
    heads: dict[str, list[list[str]]] = {"bin": [], "process": []}
    for number, words in rows:
        with _at_line(number, name):
            if words[0] == "shapes":
                _read_shapes(card, number, words)
            elif words[0] in heads:
                heads[words[0]].append(words[1:])
            elif words[0].lower() == "observation":
                card.has_observation = True
            elif words[0] == "rate":
                _read_columns(card, heads, words[1:])
                break
    else:
        raise InputError(f"{name} is neither a pyhf workspace in JSON nor a datacard: it has no rate line.")
    constraints = []
    for number, words in rows:
        if words[1:2] == ["param"] or words[1:3] == ["edit", "freeze"]:
            constraints.append((number, words))
        elif len(words) > 1:
            with _at_line(number, name):
                _read_nuisance(card, words)
    for number, words in constraints:
        with _at_line(number, name):
            _constrain(card, words)
    return card


def _words(line: str) -> list[str]:
    line = line.removeprefix("\N{BYTE ORDER MARK}")
    return [] if line.startswith("--") else line.partition("#")[0].split()


@contextmanager
def _at_line(number: int, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Line {number + 1} of {name}: {error}") from None


def _number(word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{word!r} is not a number.")
    return value


def _range(words: list[str]) -> tuple[float, float]:
    if not words:
        return -math.inf, math.inf
    low, _, high = "".join(words).strip("[]").partition(",")
    if _number(low) > _number(high):
        raise InputError(f"the range [{low},{high}] must have its lower end first.")
    return _number(low), _number(high)


def _need(words: list[str], count: int) -> None:
    if len(words) < count:
        raise InputError(f"{' '.join(words[:2])!r} needs {count} entries on its line, and has {len(words)}.")


def _read_shapes(card: Card, number: int, words: list[str]) -> None:
    _need(words, 4 if words[3:] == ["FAKE"] else 5)
    if any(":" in pattern for pattern in words[4:6]) or not (
        words[3] == "FAKE" or "root" in words[3].lower()
    ):
        raise InputError(
            f"the shapes {' '.join(words[3:5])!r} are not plain histograms in a ROOT file. The bins of a "
            "RooWorkspace, a tree or a data frame cannot be merged."
        )
    column = ProcessColumn(words[2], words[1])
    if column in card.shapes:
        raise InputError(
            f"line {card.shapes[column].number + 1} already gives the shapes of {column.process!r} in "
            f"{column.channel!r}. Keep one of the two."
        )
    card.shapes[column] = ShapesLine(number, words[3:6])


def _read_columns(card: Card, heads: dict[str, list[list[str]]], rates: list[str]) -> None:
    if not heads["bin"] or len(heads["process"]) != 2:
        raise InputError("a bin line and two process lines must come before the rates.")
    channels, (processes, numbers) = heads["bin"][-1], heads["process"]
    if not len(channels) == len(processes) == len(numbers) == len(rates) > 0:
        raise InputError("the bin, process and rate lines must be equally long.")
    if not re.fullmatch(r"-?\d+", numbers[0]):
        processes, numbers = numbers, processes
    backgrounds = set()
    for channel, process, number, rate in zip(channels, processes, numbers, rates, strict=True):
        column = ProcessColumn(channel, process)
        if column in card.rates:
            raise InputError(f"{process!r} has two columns in {channel!r}.")
        card.rates[column] = _number(rate)
        card.effects[column], card.rate_parameters[column], card.varied[column] = [], {}, set()
        if _number(number) <= 0:
            card.signals.add(process)
        else:
            backgrounds.add(process)
    if both := sorted(card.signals & backgrounds):
        raise InputError(
            f"{listing(both)} is numbered as a signal in one channel and a background in another."
        )


def _read_nuisance(card: Card, words: list[str]) -> None:
    name, kind = words[0].removesuffix("[nofloat]"), words[1]
    if kind in _NUISANCES:
        first = 2 + _ARGUMENTS.get(kind, 0)
        _need(words, first + len(card.rates))
        _add_effects(card, name, kind, dict(zip(card.rates, words[first:], strict=False)), words[2:first])
    elif kind == "rateParam":
        _read_rate_parameter(card, words)
    elif kind == "extArg":
        _need(words, 3)
        card.parameters[name] = Parameter(name, _number(words[2]), *_range(words[3:]), fixed=len(words) == 3)
    elif kind == "autoMCStats":
        _need(words, 3)
        errors = BinErrors(_number(words[2]), words[3:4] == ["1"], words[4:5] != ["2"])
        card.bin_errors |= dict.fromkeys(_named(name, card.channels, "channel"), errors)
    elif kind == "edit":
        _edit(card, words)
    elif kind not in ("group", "flatParam"):
        raise InputError(f"{name!r} is of the kind {kind!r}, whose merging has no known meaning.")


def _add_effects(
    card: Card, name: str, kind: str, entries: dict[ProcessColumn, str], arguments: list[str]
) -> None:
    parameter = card.parameters.setdefault(name, Parameter(name, *_NUISANCES[kind]))
    for column, entry in entries.items():
        values = tuple(map(_number, entry.split("/"))) if entry.strip("-") else (0.0,)
        if values == (0.0,):
            continue
        if len(values) > (2 if kind in ("lnN", "lnU", "shape?") else 1) or (
            min(values) <= 0 and kind != "trG"
        ):
            raise InputError(f"{name!r} cannot have {entry!r} for {column.process!r} in {column.channel!r}.")
        card.effects[column].append(Effect(name, kind, values, name))
        if kind.startswith("shape"):
            card.varied[column].add(name)
        if kind == "gmM":
            parameter.width, parameter.is_poisson = values[0], True
        elif kind == "gmN":
            # Combine starts from one event more than the sideband holds.
            events = _number(arguments[0]) + 1
            if events < 1:
                raise InputError(f"the sideband of {name!r} cannot hold {arguments[0]} events.")
            parameter.width, parameter.is_poisson = events**-0.5, True
            card.rates[column] = events * values[0]
    if kind == "unif":
        parameter.lower, parameter.upper = _range([",".join(arguments)])
        parameter.nominal = (parameter.lower + parameter.upper) / 2


def _read_rate_parameter(card: Card, words: list[str]) -> None:
    _need(words, 5)
    name, _, channel, process, value, *rest = words
    if ".root:" in value:
        raise InputError(
            f"the rateParam {name!r} comes from a RooWorkspace, which cannot be read without ROOT."
        )
    if rest and not rest[0].startswith("["):
        card.formulas.setdefault(name, powers_of(name, value, rest[0].split(",")))
    else:
        card.parameters.setdefault(name, Parameter(name, _number(value), *_range(rest)))
    channels = _named(channel, card.channels, "channel")
    processes = _named(process, {column.process for column in card.rates}, "process")
    for column in card.rates:
        if column.channel in channels and column.process in processes:
            card.rate_parameters[column][name] = None


def _named(pattern: str, names: Iterable[str], kind: str) -> set[str]:
    """Expand wildcards. A misspelled name would take its line out of the fit."""
    found = {name for name in names if fnmatchcase(name, pattern)}
    if not found:
        raise InputError(f"{pattern!r} matches no {kind} of the card.")
    return found


def _matches(pattern: str, name: str) -> bool:
    try:
        return pattern == "*" or re.fullmatch(pattern, name) is not None
    except re.error:
        raise InputError(f"{pattern!r} is not a regular expression.") from None


def _edit(card: Card, words: list[str]) -> None:
    _need(words, 5)
    action, arguments = words[2], words[3:]
    if action == "rename" and len(arguments) == 2:
        arguments = ["*", "*", *arguments]
    needed = {"add": 5, "drop": 3, "rename": 4}
    if len(arguments) < needed.get(action, math.inf) or "addq" in arguments:
        raise InputError(
            f"this 'nuisance edit {action}' cannot be followed, only {listing([*needed, 'freeze'])}. "
            "Write its outcome into the card."
        )
    process, channel, name, *rest = arguments
    columns = [own for own in card.rates if _matches(channel, own.channel) and _matches(process, own.process)]
    for column in columns:
        effects = card.effects[column]
        if action == "rename":
            effects[:] = [
                own._replace(parameter=rest[0]) if own.parameter == name else own for own in effects
            ]
        else:
            effects[:] = [own for own in effects if not _matches(name, own.parameter)]
    if action == "rename" and any(name in own for own in card.rate_parameters.values()):
        if rest[0] in card.parameters or name not in card.parameters:
            raise InputError(
                f"this renaming of the rateParam {name!r} cannot be followed. "
                "Write its outcome into the card."
            )
        # Formulas and constraints may use either name.
        card.parameters[rest[0]] = card.parameters[name]
    elif action == "rename" and name in card.parameters:
        old = card.parameters[name]
        card.parameters.setdefault(rest[0], replace(old, name=rest[0]))
    elif action == "add":
        if rest[0] not in _NUISANCES or rest[0] in _ARGUMENTS:
            raise InputError(f"a nuisance of the kind {rest[0]!r} cannot be added by an edit.")
        _add_effects(card, name, rest[0], dict.fromkeys(columns, rest[1]), [])


def _constrain(card: Card, words: list[str]) -> None:
    """A param or a freeze may come before the line that uses its parameter."""
    _need(words, 4)
    if words[1] == "edit":
        for name, parameter in card.parameters.items():
            parameter.fixed |= _matches(words[3], name)
        return
    name, mean = words[0], _number(words[2])
    widths = [abs(_number(side)) for side in words[3].split("/")]
    parameter = card.parameters.setdefault(name, Parameter(name, mean))
    parameter.nominal, parameter.width, parameter.fixed = mean, sum(widths) / len(widths), False
    parameter.lower, parameter.upper = (
        _range(words[4:]) if words[4:] else (mean - 4 * widths[0], mean + 4 * widths[-1])
    )
