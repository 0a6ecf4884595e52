"""Every example in the manual runs, in order, in an empty folder for each page.

A `text` block straight after an example is what that prints, and a picture beside a page is one that it
saves. With UPDATE_MANUAL=1 both are written anew.
"""

import doctest
import io
import os
import re
import shlex
import shutil
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot

import suffice
from suffice.cli import run

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(
    r"^```(python|sh)\n((?:(?!^```).)*)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


def printed_by(language, code, namespace):
    with redirect_stdout(io.StringIO()) as output:
        if language == "python":
            exec(compile(code, "example", "exec"), namespace)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("suffice "):
                    assert run(shlex.split(line, comments=True)[1:]) == 0, line
    return output.getvalue()


def assert_reads_alike(printed, shown):
    """Another processor may end a search elsewhere, so numbers need only be close."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split()
    numbers = [[float(n.replace(",", "")) for n in NUMBER.findall(text)] for text in (printed, shown)]
    assert numbers[0] == pytest.approx(numbers[1], rel=0.02)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace, updating = {"__name__": "example"}, os.environ.get("UPDATE_MANUAL")

    def checked(block):
        language, code, shown = block.groups()
        printed = printed_by(language, code, namespace)
        if shown is None:
            return block[0]
        if not updating:
            assert_reads_alike(printed, shown)
        return f"```{language}\n{code}```\n\n```text\n{printed}```\n"

    text = BLOCK.sub(checked, page.read_text("utf-8"))
    pyplot.close("all")
    pictures = re.findall(r"\]\(([\w-]+\.png)\)", text)
    assert all(Path(picture).exists() for picture in pictures)
    if updating:
        page.write_text(text, "utf-8")
        for picture in pictures:
            shutil.copy(picture, page.parent)


def test_every_public_name_loads():
    assert all(getattr(suffice, name).__name__ == name for name in suffice.__all__)


def test_the_reference_lists_every_public_name_once():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference*.md"))
    assert sorted(re.findall(r"^::: suffice\.(\w+)$", pages, re.MULTILINE)) == sorted(suffice.__all__)


def test_the_readme_and_ci_share_one_test_command():
    [command] = [line for line in (ROOT / ".ci/run").read_text().splitlines() if line.endswith("pytest")]
    assert command in (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert tried and not failed
