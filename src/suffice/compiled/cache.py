"""Machine code on disk: one file a kernel, named after all that the code depends on, with a checksum.

Numba's own cache misses changes in a callee's file, trusts damaged files, and holds one processor's code at
a time. Here a stale or foreign file has another name, and a damaged one is passed over and written again.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.misc.appdirs import user_cache_dir

HERE = Path(__file__).parent
CHECKSUM_BYTES = hashlib.sha256().digest_size


def is_enabled() -> bool:
    return not os.environ.get("SUFFICE_NO_CACHE")


def reachable(function: Callable[..., Any]) -> list[tuple[str, Any]]:
    """List, by name, the function and every global that it or its callees use. The compiler freezes them."""
    found: list[tuple[str, Any]] = [(function.__name__, function)]
    visited = set()
    for _, value in found:
        source = _python_function(value)
        if source is None or source in visited:
            continue
        visited.add(source)
        names = [name for code in _codes(source.__code__) for name in code.co_names]
        scope = source.__globals__
        modules = [scope[name] for name in names if isinstance(scope.get(name), ModuleType)]
        scopes = [scope, *(vars(module) for module in modules if _is_ours(module.__name__))]
        found += [(name, scope[name]) for scope in scopes for name in names if name in scope]
    return found


def file_name(function: Callable[..., Any], settings: Iterable[object]) -> str:
    """Name a kernel's file after its code, its constants, the compiler, and `settings`."""
    described = [(name, _describe(value)) for name, value in reachable(function)]
    digest = hashlib.sha256(repr((_toolchain(), described, list(settings))).encode())
    return f"{function.__name__}-{digest.hexdigest()[:24]}.kernel"


def read(name: str) -> Any:
    """Return what was saved under this name, or None if no folder has it whole."""
    for folder in _folders():
        with suppress(OSError):
            data = (folder / name).read_bytes()
            checksum = data[:CHECKSUM_BYTES]
            content = data[CHECKSUM_BYTES:]
            if hashlib.sha256(content).digest() == checksum:
                return pickle.loads(content)
    return None


def write(name: str, content: bytes) -> bool:
    """Save in the first folder that allows it, and say whether one did."""
    for folder in _folders():
        draft = folder / f"{uuid.uuid4().hex}.part"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(folder / name)
        except OSError:
            with suppress(OSError):
                draft.unlink()
        else:
            return True
    return False


def _folders() -> list[Path]:
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "suffice"]
    return [HERE / "__pycache__", Path(user_cache_dir("suffice", appauthor=False))]


@cache
def _toolchain() -> tuple[object, ...]:
    sources = b"".join(
        (HERE / name).read_bytes() for name in ("compiler.py", "linking.py", "lanes.py", "primitives.py")
    )
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    return hashlib.sha256(sources).hexdigest(), versions, numba.config.BOUNDSCHECK, int(numba.config.OPT)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] not in ("numpy", "numba", "llvmlite", *sys.stdlib_module_names)


def _python_function(value: Any) -> FunctionType | None:
    function = getattr(value, "py_func", value) if callable(value) else None
    return function if isinstance(function, FunctionType) and _is_ours(function.__module__) else None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _describe(value: Any) -> object:
    if function := _python_function(value):
        codes = [
            (code.co_code, code.co_names, [c for c in code.co_consts if not isinstance(c, CodeType)])
            for code in _codes(function.__code__)
        ]
        return codes, function.__defaults__, getattr(value, "targetoptions", None)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return [_describe(item) for item in value]
    if callable(value) or isinstance(value, ModuleType):
        return getattr(value, "__name__", None), getattr(value, "_fields", None)
    return value
