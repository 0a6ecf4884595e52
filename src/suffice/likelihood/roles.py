"""Which processes are signals, and which have priors, as a user names them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from suffice.core.checks import non_negative
from suffice.core.errors import InputError, listing
from suffice.core.values import class_name


def fit_roles(processes: Sequence[str], signal: Any, priors: Any) -> tuple[tuple[str, ...], dict[str, float]]:
    """Check the `signal` and `priors` of a verb, and spell them as the processes are spelled."""

    def find(label: Any) -> str:
        """Return the process of this name, or the only one that differs from it just in case."""
        name = class_name(label)
        alike = [process for process in processes if process.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else name

    signals = tuple(dict.fromkeys(map(find, [signal] if np.ndim(signal) == 0 else signal)))
    if not isinstance(priors or {}, Mapping):
        raise InputError("priors must map processes to relative errors, such as {'ZZ': 0.1}.")
    errors = {
        find(key): non_negative(f"The prior of {key!r}", error) for key, error in (priors or {}).items()
    }
    check_known(processes, signal=signals, priors=errors)
    if not 0 < len(signals) < len(processes):
        raise InputError(f"There must be a signal and a background among the processes {listing(processes)}.")
    return signals, errors


def check_known(processes: Sequence[str], **arguments: Iterable[str]) -> None:
    for what, given in arguments.items():
        if unknown := [name for name in given if name not in processes]:
            raise InputError(
                f"{what} names {listing(unknown)}, but the processes are {listing(processes, 40)}."
            )
