"""The analysis file: TOML that lists each process's ntuples, their weights, the selection and the variations.

This module only checks the file and resolves what each sample inherits. `ntuples` reads the events.
"""

import difflib
import math
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression
from suffice.core.files import PathLike
from suffice.core.values import check_spellings
from suffice.design.simulation import MOST_PROCESSES, MOST_VARIATIONS

MOST_BYTES = 1 << 22
NUMBER, TEXTS = (int, float), (str, list)
_NORMALISATION = {"cross_section": NUMBER, "sum_of_weights": (int, float, dict), "scale": NUMBER}
_SAMPLE = {"files": TEXTS, "tree": str, "weight": str, "where": str, **_NORMALISATION, "variations": dict}
_PROCESS = {**_SAMPLE, "prior": NUMBER, "samples": list}
_SIDE = {
    "weight": str,
    "factor": (str, int, float),
    "replace": dict,
    "tree": str,
    "files": TEXTS,
    **_NORMALISATION,
}
_OPTIONS = {
    "signal": TEXTS,
    "bins": (int, str),
    "objective": str,
    "classifier": bool,
    "mc_error": bool,
    "min_weight": NUMBER,
    "min_effective_rows": NUMBER,
    "seed": int,
}
_TOP = {
    **_OPTIONS,
    **{"features": list, "event_id": str, "keep": TEXTS, "luminosity": NUMBER, "sum_of_weights": dict},
    **{"tree": str, "weight": str, "where": str},
    **dict.fromkeys(("define", "channels", "processes", "variations", "data"), dict),
}
_WORDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
_WORDS |= {list: "a list", dict: "a table"}


@dataclass(frozen=True)
class EventSpec:
    """Events to read, and how to weigh them: `weight` × `scale` / `sum_of_weights`.

    `replace` gives expressions that stand in for some columns wherever those are read.
    """

    files: tuple[str, ...]
    tree: str | None
    where: tuple[str, ...]
    weight: str
    scale: float = 1.0
    sum_of_weights: float | Mapping[str, Any] = 1.0  # or where the files keep it
    replace: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SampleSpec:
    process: str
    nominal: EventSpec
    sides: Mapping[int, EventSpec]


@dataclass(frozen=True)
class Analysis:
    path: Path
    options: Mapping[str, Any]
    priors: Mapping[str, float]
    features: tuple[str, ...]
    event_id: str | None
    where: str | None
    define: Mapping[str, str]
    channels: Mapping[str, str]
    keep: Any
    processes: tuple[str, ...]
    variations: tuple[str, ...]
    mirrored: frozenset[int]
    samples: tuple[SampleSpec, ...]
    data: EventSpec | None


def read_analysis(path: PathLike) -> Analysis:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"{path} is larger than any analysis file ({MOST_BYTES >> 20} MiB).")
        entries = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    with blaming(f"In {path}"):
        return _Parser(Path(path), entries).analysis()


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where whatever is wrong was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


class _Parser:
    def __init__(self, path: Path, entries: dict[str, Any]) -> None:
        self.path = path
        self.top = _checked(entries, _TOP, "the top level", required=("signal", "features", "processes"))
        self.is_mirrored: dict[str, bool] = {}  # for each variation, in order
        self.has_cross_sections = False

    def analysis(self) -> Analysis:
        top, processes = self.top, self.top["processes"]
        check_spellings(tuple(processes), "[processes]")
        if len(processes) > MOST_PROCESSES:
            raise InputError(f"there are {len(processes)} processes, and the limit is {MOST_PROCESSES}.")
        if named := [name for name in processes if name.casefold() in ("data", "data_obs")]:
            raise InputError(f"the observation goes under [data], not [processes.{named[0]}].")
        samples = [sample for name, entries in processes.items() for sample in self._samples(name, entries)]
        if "luminosity" in top and not self.has_cross_sections:
            raise InputError(
                "luminosity multiplies cross sections, and no sample has one. "
                "If the weights lack only the luminosity, make it a factor in weight."
            )
        if len(self.is_mirrored) > MOST_VARIATIONS:
            raise InputError(
                f"there are {len(self.is_mirrored)} variations, and the limit is {MOST_VARIATIONS}."
            )
        if not (features := _texts(top["features"], "features")) or len(set(features)) < len(features):
            raise InputError("features must name at least one column, and each once.")
        return Analysis(
            self.path,
            {key: top[key] for key in _OPTIONS if key in top},
            {name: entries["prior"] for name, entries in processes.items() if "prior" in entries},
            features,
            top.get("event_id"),
            top.get("where"),
            _expressions(top.get("define", {}), "[define]"),
            _expressions(top.get("channels", {}), "[channels]"),
            top.get("keep", ()),
            tuple(processes),
            tuple(self.is_mirrored),
            frozenset(2 * j + 1 for j, is_mirrored in enumerate(self.is_mirrored.values()) if is_mirrored),
            tuple(samples),
            self._data() if "data" in top else None,
        )

    def _samples(self, name: str, entries: Any) -> Iterator[SampleSpec]:
        place = f"[processes.{name}]"
        process = _checked(entries, _PROCESS, place)
        if ("files" in process) == bool(process.get("samples")):
            raise InputError(f"{place} needs either files, or samples that each have theirs.")
        listed = process.get("samples", [{}])
        heirs = []
        for number, own in enumerate(listed, 1):
            here = f"sample {number} of {place}" if "samples" in process else place
            own = _checked(own, _SAMPLE, here, required=("files",) if "samples" in process else ())
            inherited = {**self.top, **process, **own}
            where = tuple(level["where"] for level in (self.top, process, own) if "where" in level)
            variations = {**self._shared(name), **process.get("variations", {}), **own.get("variations", {})}
            nominal = self._source(inherited, where, here)
            if "cross_section" in process and not own.keys() & {"cross_section", "scale", "where"}:
                heirs.append(nominal)
            if len({heir.files for heir in heirs}) > 1:
                raise InputError(
                    f"several samples of {place} would each get its whole cross_section. Give each its own, "
                    "or list the files of one generated sample together, so that they share it."
                )
            sides: dict[int, EventSpec] = {}
            for variation, pair in variations.items():
                is_own = len(listed) == 1 or variation in own.get("variations", {})
                sides |= self._sides(variation, pair, inherited, where, is_own)
            yield SampleSpec(name, nominal, sides)

    def _shared(self, process: str) -> dict[str, Any]:
        """Return the variations of the top level that this process has."""
        found = {}
        for name, given in self.top.get("variations", {}).items():
            place = f"[variations.{name}]"
            pair = dict(_checked(given, {"up": dict, "down": dict, "processes": TEXTS}, place))
            chosen = _texts(pair.pop("processes", list(self.top["processes"])), f"processes in {place}")
            for unknown in set(chosen) - set(self.top["processes"]):
                raise InputError(
                    f"{place} names the process {unknown!r}. {_nearest(unknown, self.top['processes'])}"
                )
            if len(chosen) > 1 and any("files" in side for side in pair.values()):
                raise InputError(f"{place} has other files, so it must name their one process in processes.")
            if process in chosen:
                found[name] = pair
        return found

    def _sides(
        self, name: str, pair: Any, inherited: dict[str, Any], where: tuple[str, ...], is_own: bool
    ) -> dict[int, EventSpec]:
        place = f"the variation {name!r}"
        pair = _checked(pair, {"up": dict, "down": dict}, place, required=("up",))
        if self.is_mirrored.setdefault(name, "down" not in pair) != ("down" not in pair):
            raise InputError(
                f"{place} has a down side for some samples only. Give it for all of them, or none."
            )
        first, found = 2 * list(self.is_mirrored).index(name), {}
        for word, given in pair.items():
            here = f"the {word} side of {place}"
            side = _checked(given, _SIDE, here)
            _check_side(side, inherited, is_own, here)
            source = self._source({**inherited, **side}, where, here)
            if "factor" in side:
                source = replace(
                    source, weight=f"({source.weight}) * ({Expression(str(side['factor'])).text})"
                )
            found[first + (word == "down")] = replace(
                source, replace=_expressions(side.get("replace", {}), here)
            )
        return found

    def _source(self, entries: Mapping[str, Any], where: tuple[str, ...], place: str) -> EventSpec:
        if "weight" not in entries:
            raise InputError(
                f'{place} has no weight. Give its expression, here or at the top, or weight = "1".'
            )
        scale = _positive(entries, "scale", place)
        if "cross_section" in entries:
            if lacking := [key for key in ("luminosity", "sum_of_weights") if key not in entries]:
                raise InputError(f"{place} has a cross_section, so it needs {' and '.join(lacking)} too.")
            self.has_cross_sections = True
            scale *= _positive(entries, "cross_section", place) * _positive(entries, "luminosity", place)
        elif entries.get("sum_of_weights") is not self.top.get("sum_of_weights"):
            raise InputError(f"{place} has a sum_of_weights, so it needs a cross_section too.")
        elif "sum_of_weights" in entries:
            raise InputError(
                f"{place} has no cross_section to go with the sum_of_weights at the top. "
                "Give it one, or move sum_of_weights to the samples that have one."
            )
        total = entries.get("sum_of_weights")
        if isinstance(total, dict):
            keys = {"histogram": str, "bin": int} if "histogram" in total else {"tree": str, "branch": str}
            _checked(total, keys, f"the sum_of_weights of {place}", required=tuple(keys))
        else:
            total = _positive(entries, "sum_of_weights", place)
        weight = Expression(entries["weight"]).text
        return EventSpec(self._files(entries, place), entries.get("tree"), where, weight, scale, total)

    def _data(self) -> EventSpec:
        data = _checked(self.top["data"], {"files": TEXTS, "tree": str, "where": str}, "[data]", ("files",))
        where = tuple(level["where"] for level in (self.top, data) if "where" in level)
        return EventSpec(self._files(data, "[data]"), data.get("tree", self.top.get("tree")), where, "1")

    def _files(self, entries: Mapping[str, Any], place: str) -> tuple[str, ...]:
        """Paths start from the analysis file's folder."""
        names = _texts(entries["files"], f"files in {place}")
        # A tree in a file's name would be read in place of any other that is asked for.
        if named := [name for name in names if ".root:" in name.lower()]:
            raise InputError(f"{place} names a tree in the file {named[0]!r}. Give it as tree instead.")
        return tuple(
            name if "://" in name else str(self.path.parent / Path(name).expanduser()) for name in names
        )


def _check_side(side: Mapping[str, Any], inherited: Mapping[str, Any], is_own: bool, place: str) -> None:
    if "files" not in side:
        if "scale" in side and "scale" in inherited:
            raise InputError(
                f"{place} has a scale, which would replace the sample's own. Give the change as factor."
            )
    elif not is_own:
        raise InputError(f"{place} has other files, so it belongs under the one sample that they replace.")
    elif "sum_of_weights" not in side and isinstance(inherited.get("sum_of_weights"), NUMBER):
        raise InputError(f"{place} has other files, so it needs their own sum_of_weights.")


def _checked(
    entries: Any, known: Mapping[str, Any], place: str, required: tuple[str, ...] = ()
) -> dict[str, Any]:
    if not isinstance(entries, dict):
        raise InputError(f"{place} must be a table with keys among {listing(known, 20)}.")
    for key, value in entries.items():
        if key not in known:
            is_misplaced = key in _TOP and known is not _TOP
            advice = (
                "It belongs at the top, above the first [table]." if is_misplaced else _nearest(key, known)
            )
            raise InputError(f"{place} has the unknown key {key!r}. {advice}")
        types = known[key] if isinstance(known[key], tuple) else (known[key],)
        if type(value) not in types:
            words = [_WORDS[own] for own in types if own is not int or float not in types]
            raise InputError(f"{key} in {place} must be {' or '.join(words)}, not {value!r}.")
    if lacking := [key for key in required if key not in entries]:
        raise InputError(f"{place} lacks {listing(lacking)}.")
    return entries


def _nearest(word: str, known: Mapping[str, Any]) -> str:
    close = difflib.get_close_matches(word.lower(), list(known), 1, 0.0)
    return f"The nearest is {close[0]!r}, among {listing(known, 30)}."


def _texts(value: Any, what: str) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not all(isinstance(item, str) and item for item in items):
        raise InputError(f"{what} must be text in quotes, or a list of such.")
    return tuple(items)


def _expressions(entries: Mapping[str, Any], place: str) -> dict[str, str]:
    with blaming(place):
        check_spellings(tuple(entries), "It")
        return {name: Expression(text).text for name, text in entries.items()}


def _positive(entries: Mapping[str, Any], key: str, place: str) -> float:
    if not 0 < (value := float(entries.get(key, 1.0))) < math.inf:
        raise InputError(f"{key} for {place} must be positive, not {value:g}.")
    return value
