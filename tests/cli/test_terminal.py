"""Streams and signals, in a process of the command's own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import suffice as sf
from suffice.core import progress
from suffice.core.files import all_or_nothing, write_text

APPLY = ["apply", "rule.json", "t.parquet"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sf.EdgeRule([0], ["σ≥质"]).save("rule.json")
    pl.DataFrame({"σ≥质": np.linspace(-1, 1, 1000)}).write_parquet("t.parquet")


def command(arguments, stdout=subprocess.PIPE, start=("-m", "suffice"), **environment):
    return subprocess.run(
        [sys.executable, *start, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | environment,
        timeout=60,
    )


def test_a_narrow_encoding_spells_out_what_it_lacks():
    done = command([*APPLY, "--output", "out.csv"], PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"") and rb"sigma>=\u8d28" in done.stdout


def test_help_on_a_narrow_terminal():
    done = command(["bin", "--help"], COLUMNS="1", PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"") and b"--where" in done.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["--help"], APPLY])
def test_a_full_disk_gets_one_message(arguments):
    with Path("/dev/full").open("wb") as full:
        done = command(arguments, full)
    assert (done.returncode, done.stderr) == (
        2,
        b"suffice: Cannot write the output: No space left on device.\n",
    )


SIGNAL_WHILE_WRITING = """
import itertools, os, signal
from suffice import EdgeRule, cli
from suffice.tables import reader
reader.BLOCK_CELLS = 200
signal.signal(signal.SIGINT, signal.default_int_handler)
label, calls = EdgeRule.label, itertools.count()
def signalling(*given):
    if next(calls) == 1:
        os.kill(os.getpid(), int(os.environ["NUMBER"]))
    return label(*given)
EdgeRule.label = signalling
cli.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("number", "word"), [(signal.SIGINT, b"interrupted"), (signal.SIGTERM, b"terminated")]
)
def test_a_signal_leaves_nothing_behind(number, word):
    done = command(
        [*APPLY, "--output", "out.parquet"], start=("-c", SIGNAL_WHILE_WRITING), NUMBER=str(int(number))
    )
    assert (done.returncode, done.stderr) == (128 + number, b"suffice: " + word + b"\n")
    assert {path.name for path in Path().iterdir()} == {"rule.json", "t.parquet"}


@pytest.mark.parametrize(
    ("is_terminal", "request_", "is_shown"),
    [(False, "", False), (True, "", True), (False, "1", True), (True, "0", False)],
)
def test_progress_needs_a_terminal_or_a_request(is_terminal, request_, is_shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("SUFFICE_PROGRESS", request_)
    with progress.watching():
        progress.report("working")
    assert ("working" in capsys.readouterr().err) == is_shown


def test_outputs_are_written_all_or_nothing():
    write_text("a.txt", "earlier")
    for second, cause in [("nowhere/b.txt", "does not exist"), ("a.txt", "Two outputs")]:
        with pytest.raises(sf.InputError, match=cause), all_or_nothing():
            write_text("a.txt", "new")
            write_text(second, "new")
        assert Path("a.txt").read_text() == "earlier" and len(list(Path().iterdir())) == 3
    with all_or_nothing():
        write_text("a.txt", "new")
        write_text("b.txt", "new")
    assert Path("a.txt").read_text() == Path("b.txt").read_text() == "new"
