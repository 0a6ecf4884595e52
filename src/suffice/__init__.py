"""How much is enough? Bins that keep the most Fisher information, and honest knees.

Names load on first use, so that importing the package, or asking the command for help, stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from suffice.core.errors import InputError as InputError
    from suffice.core.errors import SufficeWarning as SufficeWarning

_PUBLIC = {
    "core.errors": ["InputError", "SufficeWarning"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}

__all__ = sorted(_HOME)

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOME:
            raise AttributeError(f"module 'suffice' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"suffice.{_HOME[name]}"), name)
        return value

    def __dir__():
        return __all__
