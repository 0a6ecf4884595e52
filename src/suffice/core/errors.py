"""The one error and the one warning that Suffice raises on purpose. Anything else is a bug."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the cure."""


class SufficeWarning(UserWarning):
    """The result is computed correctly, but is likely to mislead."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 bin" or "2 bins"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say what to install."""
    package = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise InputError(
            f"{purpose} needs the {package!r} package. "
            f"Install the extra from Suffice's folder: pip install '.[{extra}]'"
        ) from None
