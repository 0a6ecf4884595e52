import base64
import shlex
from html.parser import HTMLParser

import numpy as np
import pytest

import suffice
from suffice import __version__
from suffice.cli import run
from suffice.display.pages import write_report
from suffice.display.summary import Grid, Summary

HOSTILE = '"><script>$x_$'
SUMMARY = Summary(
    f"verdict {HOSTILE}",
    [(f"fact {HOSTILE}", HOSTILE)],
    [Grid(f"table {HOSTILE}", [HOSTILE], [[HOSTILE], [1.5]])],
    [f"warning {HOSTILE}"],
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts = set(), [], []
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts += [data] * bool(data.strip())


def test_a_page_is_in_order_keeps_names_as_text_and_needs_nothing_else(tmp_path):
    command = ["suffice", "bin", "my file.csv", "--scores", HOSTILE, "it's"]
    write_report(tmp_path / "r.html", SUMMARY, {f"plot {HOSTILE}": lambda ax: ax.plot([1, 2])}, command, [])
    page = Page(tmp_path / "r.html")
    order = [
        page.texts.index(f"{part} {HOSTILE}") for part in ("verdict", "plot", "fact", "table", "warning")
    ]
    assert order == sorted(order) and order[-1] < page.texts.index("How to reproduce")
    assert shlex.split(page.texts[-1]) == command and __version__ in page.texts[-2]
    assert "script" not in page.tags
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "url(" not in page.source and "@import" not in page.source
    (picture,) = (address for address in page.addresses if "base64" in address)
    assert base64.b64decode(picture.partition(",")[2]).startswith(b"\x89PNG")


def test_a_file_name_that_is_not_unicode_is_spelled_out(tmp_path):
    write_report(tmp_path / "r.html", Summary("Fine."), {}, ["suffice", "caf\udce9.csv"], [])
    assert "caf\\udce9.csv" in Page(tmp_path / "r.html").texts[-1]


def test_neither_an_input_nor_a_failed_plot_replaces_a_file(tmp_path):
    (path := tmp_path / "r.html").write_text("old")
    with pytest.raises(suffice.InputError, match="also an input"):
        write_report(path, SUMMARY, {}, ["suffice"], [path])
    with pytest.raises(ZeroDivisionError):
        write_report(path, SUMMARY, {"plot": lambda ax: 1 / 0}, ["suffice"], [])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_command_keeps_names_as_text_in_the_terminal_and_the_page(tmp_path, monkeypatch, capsys):
    scores = np.random.default_rng(0).normal(size=(300, 2))
    np.savetxt(tmp_path / "s.csv", scores, delimiter=",", header="<script>,$x_$", comments="")
    words = ["bin", "s.csv", "--bins", "4", "--report", "r.html"]
    monkeypatch.chdir(tmp_path)
    assert run(words) == 0
    page = Page(tmp_path / "r.html")
    assert "<script>, $x_$" in capsys.readouterr().out and "<script>, $x_$" in page.texts
    assert "script" not in page.tags and page.texts[-1] == shlex.join(["suffice", *words])
