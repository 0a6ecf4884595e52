"""One spelling of users' names that pyhf, ROOT and Combine all accept."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

CHANNEL = "categories"
DATA = "data_obs"
POI = "mu"

# The datacard's keywords, and names that Combine or HistFactory give a meaning of their own.
_KEYWORDS = {DATA, "bin", "process", "rate", "shapes", "observation", "Observation", "imax", "jmax", "kmax"}
_PARAMETERS = {POI, "r", "MH", "lumi", "Lumi", "CMS_th1x", "CMS_channel"}
_LONGEST = 64


class Names(NamedTuple):
    processes: dict[str, str]
    variations: dict[str, str]
    channels: dict[str, str]


def exported_names(processes: Iterable[str], variations: Iterable[str], channels: Iterable[str]) -> Names:
    """Map the names of each kind to distinct ASCII identifiers."""
    spelled = _assign(list(processes), "process", _KEYWORDS)
    regions = _assign(list(channels), "channel", _KEYWORDS)
    own = {make(name) for name in spelled.values() for make in (strength, normalisation)}
    own |= {name for region in regions.values() for name in (region, stat_error(region))}
    return Names(spelled, _assign(list(variations), "variation", _KEYWORDS | _PARAMETERS | own), regions)


def stat_error(channel: str, signal: str | None = None) -> str:
    """Name the simulation's error on a channel's backgrounds, or on one of its signals."""
    return f"staterror_{channel}" + (f"__{signal}" if signal else "")


def strength(process: str) -> str:
    return f"mu_{process}"


def normalisation(process: str) -> str:
    return f"norm_{process}"


def varied(process: str, variation: str, side: str = "") -> str:
    # No exported name holds a double underscore, so two of these cannot coincide.
    return f"{process}__{variation}{side}"


def _assign(given: list[str], kind: str, reserved: set[str]) -> dict[str, str]:
    cleaned = {name: _clean(name, kind) for name in given}
    taken, chosen = set(reserved), {}
    # Names that are valid choose first, so that they stay as they are.
    for name in sorted(given, key=lambda name: cleaned[name] != name or name in reserved):
        choices = (cleaned[name] if n == 1 else f"{cleaned[name]}_{n}" for n in count(1))
        chosen[name] = next(choice for choice in choices if choice not in taken)
        taken.add(chosen[name])
    return {name: chosen[name] for name in given}


def _clean(name: str, kind: str) -> str:
    text = "".join(map(_in_ascii, unicodedata.normalize("NFKD", name).strip()))
    # A final sign is a charge, and is often all that tells two processes apart.
    text = re.sub(r"-$", "_minus", re.sub(r"\+$", "_plus", text))
    words = re.findall("[A-Za-z0-9]+", text)
    if not words or words[0][0].isdigit():
        words.insert(0, kind)
    return "_".join(words)[:_LONGEST].rstrip("_")


def _in_ascii(character: str) -> str:
    if character.isascii():
        return character
    if character == "\N{MINUS SIGN}":
        return "-"
    if unicodedata.combining(character):
        return "bar" if character in "\N{COMBINING MACRON}\N{COMBINING OVERLINE}" else ""
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    return f"u{ord(character):04x}" if character.isalnum() else "_"
