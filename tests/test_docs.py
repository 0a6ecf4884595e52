"""Every example in the manual runs, in order, in an empty folder for each page."""

import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot

import suffice
from suffice.cli import run

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("suffice "):
                assert run(shlex.split(line, comments=True)[1:]) == 0, line
    pyplot.close("all")


def test_every_public_name_loads():
    assert all(getattr(suffice, name).__name__ == name for name in suffice.__all__)


def test_the_readme_and_ci_share_one_test_command():
    [command] = [line for line in (ROOT / ".ci/run").read_text().splitlines() if line.endswith("pytest")]
    assert command in (ROOT / "README.md").read_text("utf-8")
