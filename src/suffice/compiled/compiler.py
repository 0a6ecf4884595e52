"""Compiler options, the cache and the notice that compilation is under way, declared once."""

import gc
import hashlib
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would defeat the tests for NaN that the screen relies on.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(*argument_types: Any) -> Callable[[Function], Function]:
    """Compile a function that Python calls. One signature each, so that processes can share the cache."""

    def decorate(function: Function) -> Function:
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = _cache_folder(users_folder)
        try:
            compiled = numba.njit(**OPTIONS)(function)
            if not os.environ.get("SUFFICE_NO_CACHE"):
                _cache_if_possible(compiled)
        finally:
            numba.config.CACHE_DIR = users_folder
        if not _load_quickly(compiled, argument_types):
            _compile(compiled, argument_types)
        compiled.disable_compile()
        return cast(Function, compiled)

    return decorate


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **OPTIONS)(function))


def step(function: Function) -> Function:
    """Like `routine`, but counts no references, so it must neither allocate nor return an array."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, **OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like `step`, for a few lines whose lanes must stay in registers."""
    compiled = numba.njit(_nrt=False, no_cpython_wrapper=True, forceinline=True, **OPTIONS)(function)
    return cast(Function, compiled)


def _compile(compiled: Any, argument_types: tuple[Any, ...]) -> None:
    # The compiler makes millions of objects, and searching them for cycles takes much of its time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with event.install_listener("numba:compile", _NOTICE):
            compiled.compile(argument_types)
    finally:
        if was_collecting:
            gc.enable()


def _load_quickly(compiled: Any, argument_types: tuple[Any, ...]) -> bool:
    """Load cached code as Numba does, but without first importing all that it could compile.

    That would be a third of a small command's time. If Numba's internals change, the usual way is taken.
    """
    context = compiled.targetctx
    try:
        from numba.core.runtime import rtsys

        with global_compiler_lock:
            rtsys.initialize(context)
            if (found := compiled._cache._load_overload(argument_types, context)) is None:
                return False
            context.insert_user_function(found.entry_point, found.fndesc, [found.library])
            compiled.add_overload(found)
    except (AttributeError, ImportError, OSError, TypeError):
        return False
    return True


@cache
def _cache_folder(users_folder: str) -> str:
    """Name the cache after all kernel sources: Numba alone misses a change in a callee's file."""
    here = Path(__file__).parent
    engine = here.parent / "binning"
    paths = [engine / "layout.py", *sorted(here.glob("*.py")), *sorted(engine.glob("kernels/*.py"))]
    sources = b"".join(path.read_bytes() for path in paths)
    return str(Path(users_folder or here / "__pycache__") / hashlib.sha256(sources).hexdigest()[:12])


def _cache_if_possible(compiled: Any) -> None:
    try:
        compiled.enable_caching()
    except RuntimeError:
        # Neither the package nor the home folder is writable, so every process compiles.
        _NOTICE.text = (
            "Suffice is compiling its kernels. Set NUMBA_CACHE_DIR to a writable folder to keep them."
        )


class _Notice(event.Listener):  # type: ignore[misc]
    text = "Suffice is compiling its kernels for this machine. That happens once and takes some seconds."
    given = False

    def on_start(self, _: object) -> None:
        if not self.given:
            self.given = True
            print(self.text, file=sys.stderr, flush=True)

    def on_end(self, _: object) -> None:
        pass


_NOTICE = _Notice()
