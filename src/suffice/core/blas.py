"""One BLAS thread for work that makes thousands of calls on small matrices.

There the threads mostly wait for each other, and NumPy's and SciPy's each spin on the same cores. On a busy
machine that made a rebinning twenty times as slow.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_limits = ExitStack()
_n_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first to enter sets it and the last to leave lifts it."""
    global _n_users
    with _lock:
        if not _n_users:
            _limits.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _limits.close()


@cache
def _libraries() -> Any:
    """Finding them is slow, so it is done once, with SciPy's own among them."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
