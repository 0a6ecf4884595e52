"""The decorators that compile. A kernel is compiled, or loaded from the cache, when it is first called."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache as once
from typing import Any, TypeVar, cast

from numba import types
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from suffice.compiled import cache
from suffice.compiled.linking import HelperPipeline, KernelPipeline, loaded_kernels

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would defeat the tests for NaN that kernels rely on.
OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

COMPILING = "Suffice is compiling its kernels for this machine. That happens once and takes some seconds."
UNSAVED = "Suffice could not save them. Set NUMBA_CACHE_DIR to a writable folder with room to keep them."


def kernel(*argument_types: Any) -> Callable[[Function], Function]:
    """Compile a function that Python or other kernels call, for these types alone."""

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(function, argument_types))

    return decorate


def routine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates."""
    return _helper(function)


def step(function: Function) -> Function:
    """Like `routine`, but counts no references, so it must neither allocate nor return an array."""
    return _helper(function, _nrt=False)


def inline(function: Function) -> Function:
    """Like `step`, for a few lines whose lanes must stay in registers."""
    return _helper(function, _nrt=False, forceinline=True)


def shared(function: Function) -> Function:
    """Let kernels call a plain function, which Python goes on calling as it is."""
    return cast(Function, register_jitable(pipeline_class=HelperPipeline)(function))


def _helper(function: Function, **options: bool) -> Function:
    chosen = {**OPTIONS, **options, "no_cpython_wrapper": True}
    return cast(Function, Helper(function, targetoptions=chosen, pipeline_class=HelperPipeline))


class Helper(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Widen integers. Numba would compile the function again for each literal and each width."""
        widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments]
        return super().get_call_template(widened, keywords)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], argument_types: tuple[Any, ...]) -> None:
        super().__init__(function, targetoptions=dict(OPTIONS), pipeline_class=KernelPipeline)
        self.argument_types = argument_types

    def __reduce__(self) -> str:
        """Travel to a worker by name, so that it uses its own processor's code."""
        return str(self.py_func.__name__)

    def _compile_for_args(self, *_: Any, **__: Any) -> "Kernel":
        """Numba calls what this returns, which then checks the arguments against the one signature."""
        self.prepare()
        return self

    def compile(self, _: Any) -> Any:
        return self.prepare().entry_point

    def prepare(self) -> Any:
        """Load or compile the machine code, and that of the kernels that it calls."""
        with global_compiler_lock:
            if not self.overloads:
                used = [value for _, value in cache.reachable(self.py_func)]
                symbols = [other.prepare().fndesc.mangled_name for other in used if isinstance(other, Kernel)]
                processor = self.targetctx.codegen().magic_tuple()
                name = cache.file_name(self.py_func, [processor, self.argument_types, symbols])
                with _uninterrupted():
                    if not (cache.is_enabled() and self._load(name)):
                        self._compile_and_save(name)
                    loaded_kernels.add(self.overloads[self.argument_types].library)
                    self.disable_compile()
            return self.overloads[self.argument_types]

    def _load(self, name: str) -> bool:
        """Unlike Numba's own loader, this does not first import all that could be compiled."""
        if (saved := cache.read(name)) is None:
            return False
        rtsys.initialize(self.targetctx)
        found = CompileResult._rebuild(self.targetctx, *saved)
        self.targetctx.insert_user_function(found.entry_point, found.fndesc, [found.library])
        self.add_overload(found)
        return True

    def _compile_and_save(self, name: str) -> None:
        _say(COMPILING)
        # The compiler makes millions of objects, and searching them for cycles takes much of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            super().compile(self.argument_types)
        finally:
            if was_collecting:
                gc.enable()
        compiled = self.overloads[self.argument_types]
        if cache.is_enabled() and not cache.write(name, serialize.dumps(compiled._reduce())):
            _say(UNSAVED)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until one kernel is ready. Raised inside LLVM's callbacks, it is lost or aborts."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if is_main and callable(signal.getsignal(n))]
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@once
def _say(notice: str) -> None:
    print(notice, file=sys.stderr, flush=True)
