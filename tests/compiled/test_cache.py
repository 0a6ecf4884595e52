"""The cache of machine code, on a package of two small kernels that each test loads afresh."""

import errno
import importlib
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from suffice.compiled import cache, compiler
from suffice.compiled.planes import predict

INNER = """
from suffice.compiled.compiler import kernel, step
from suffice.compiled.signatures import FLOAT
FACTOR = {factor}
@step
def scaled(x):
    return FACTOR * x {sign} 1.0
@kernel(FLOAT)
def inner(x):
    return scaled(x)
"""
OUTER = """
from suffice.compiled.compiler import kernel
from suffice.compiled.signatures import FLOAT
from toy_inner import inner
@kernel(FLOAT)
def outer(x):
    return inner(inner(x))
"""


class Toy:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache" / "suffice"
        (folder / "toy_outer.py").write_text(OUTER)
        self.install()

    def install(self, factor=2.0, sign="+"):
        (self.folder / "toy_inner.py").write_text(INNER.format(factor=factor, sign=sign))

    def load(self):
        for name in ("toy_inner", "toy_outer"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("toy_outer").outer

    def run(self):
        """Return the kernel's value at 1, and whether it had to be compiled."""
        outer = self.load()
        return outer(1.0), bool(outer.stats.cache_misses)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.delenv("SUFFICE_NO_CACHE", raising=False)
    # The compiler reads the environment again whenever it starts.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield Toy(tmp_path)
    monkeypatch.undo()
    numba.config.reload_config()


def test_a_kernel_is_compiled_on_its_first_call_and_only_once(toy):
    toy.load()
    assert not toy.cache.exists()
    assert toy.run() == (7.0, True)
    assert toy.run() == (7.0, False)


def test_even_the_first_call_checks_its_types():
    fresh = compiler.kernel(*predict.argument_types)(predict.py_func)
    with pytest.raises(TypeError):
        fresh(np.zeros((4, 2), np.float32), np.zeros((2, 3)), np.zeros(64, np.int32))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:900] + bytes(512) + data[1412:],
    ],
    ids=["truncated", "empty", "zeroed"],
)
@pytest.mark.parametrize("name", ["inner", "outer"])
def test_a_damaged_file_is_compiled_again(toy, name, damage):
    toy.run()
    (path,) = toy.cache.glob(f"{name}-*")
    path.write_bytes(damage(path.read_bytes()))
    assert toy.run() == (7.0, True)
    assert toy.run() == (7.0, False)


def test_a_full_disk_leaves_no_file_and_stops_nothing(toy, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert toy.run() == (7.0, True)
    assert not list(toy.cache.iterdir())


def test_an_upgrade_of_a_callee_or_a_constant_is_never_missed(toy):
    toy.run()
    toy.install(factor=3.0)
    assert toy.run() == (13.0, True)
    toy.install(sign="-")
    assert toy.run() == (1.0, True)


def test_a_read_only_install_caches_elsewhere_and_sees_upgrades(toy, monkeypatch):
    monkeypatch.setattr(cache, "_folders", lambda: [toy.folder / "toy_outer.py" / "unwritable", toy.cache])
    toy.run()
    assert toy.run() == (7.0, False)
    toy.install(factor=3.0)
    assert toy.run() == (13.0, True)


def test_two_processors_share_one_folder(toy):
    toy.run()
    own = {path: path.read_bytes() for path in toy.cache.iterdir()}
    generic = {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    program = "import toy_outer; assert toy_outer.outer(1.0) == 7.0"
    subprocess.run([sys.executable, "-B", "-c", program], env=os.environ | generic, check=True)
    assert len(list(toy.cache.iterdir())) == 2 * len(own)
    assert all(path.read_bytes() == data for path, data in own.items())
    assert toy.run() == (7.0, False)


def test_ctrl_c_inside_a_callback_of_the_compiler_stops_the_run(toy, monkeypatch):
    """Python drops an exception that is raised in a callback from C, as this one is."""
    from numba.core.codegen import JITCodeLibrary

    def interrupt(library, _):
        signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(JITCodeLibrary, "_compiled", property(lambda _: True, interrupt), raising=False)
        with pytest.raises(KeyboardInterrupt):
            toy.run()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert toy.run() == (7.0, True)


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(predict)) is predict
