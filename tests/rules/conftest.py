import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

MAIN = """
#include <cstdio>
#include <limits>
#include <string>
#include <vector>
using Row = std::vector<std::string>;
double number(const std::string& text) { return std::strtod(text.c_str(), nullptr); }
std::string label(const std::string& hex) {
  std::string text;
  for (size_t i = 1; i < hex.size(); i += 2) text += char(std::stoi(hex.substr(i, 2), nullptr, 16));
  return text;
}
void show(int bin) { std::printf("%d ", bin); }
template <class T, size_t N> void show(const std::array<T, N>& all) {
  for (double value : all) std::printf("%.17g ", value);
}
int main() {
  char word[4096];
  for (Row row; std::scanf("%4095s", word) == 1;) {
    if (word[0] != ';') { row.push_back(word); continue; }
    CALLS
    row.clear();
  }
}
"""
READERS = {"category": "label", "identifier": "std::stoull"}


def _word(value, kind):
    if kind == "category":
        text = "" if pd.isna(value) else value if isinstance(value, str) else f"{value:g}"
        return "x" + text.encode().hex() + ("00" if len(text) % 2 else "")  # some end as C strings do
    if kind == "date":
        return "nan" if pd.isna(value) else repr((value.value // 1000) / 86_400e6)
    return str(int(value)) if kind == "identifier" else repr(float(value))


@pytest.fixture
def run_cpp(tmp_path):
    """Compile headers without a warning, call each (function, rule) on every row, and return the results."""
    compiler = shutil.which("c++")
    if compiler is None:
        pytest.skip("There is no C++ compiler.")

    def run(headers, calls, rows):
        inputs, lines = {}, []
        for function, rule in calls:
            places = [
                (held.kind, inputs.setdefault((name, held.kind), len(inputs)))
                for name, held in zip(rule.names, rule.types, strict=True)
            ]
            arguments = ", ".join(f"{READERS.get(kind, 'number')}(row[{place}])" for kind, place in places)
            lines.append(f'show({function}({arguments})); std::puts("");')
        source = "".join(headers + headers[:1]) + MAIN.replace("CALLS", "\n".join(lines))
        (tmp_path / "main.cpp").write_text(source, "ascii")
        flags = ["-std=c++17", "-pedantic", "-Wall", "-Wextra", "-Werror"]
        subprocess.run([compiler, *flags, "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
        words = [[_word(value, kind) for value in rows[name]] for name, kind in inputs]
        text = "".join(" ".join(row) + " ;\n" for row in zip(*words, strict=True))
        done = subprocess.run(tmp_path / "main", input=text, capture_output=True, text=True, check=True)
        printed = done.stdout.splitlines()
        return [np.loadtxt(printed[k :: len(calls)], ndmin=2) for k in range(len(calls))]

    return run
