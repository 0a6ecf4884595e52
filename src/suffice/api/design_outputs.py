"""The files that one run of a design writes: checked before any work, and written all or not at all."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from suffice.core.errors import InputError, SufficeWarning, require
from suffice.core.files import all_or_nothing, check_output
from suffice.design.design import Design
from suffice.display.summary import Summary
from suffice.likelihood.exports.datacard import shapes_path
from suffice.likelihood.exports.model import WIDEST_PRIOR


@dataclass
class DesignOutputs:
    rule: Path | None
    pyhf: Path | None
    combine: Path | None
    histograms: Path | None
    report: Path | None
    inputs: Sequence[Path] = field(default=(), init=False)

    @property
    def paths(self) -> dict[str, Path]:
        named = {
            "Rule": self.rule,
            "pyhf workspace": self.pyhf,
            "Combine datacard": self.combine,
            "Combine shapes": self.combine and shapes_path(self.combine),
            "Histograms": self.histograms,
            "Report": self.report,
        }
        return {name: path for name, path in named.items() if path}

    def check(self, inputs: Sequence[Path], priors: Mapping[str, float]) -> None:
        self.inputs = inputs
        seen: dict[Path, str] = {}
        for name, path in self.paths.items():
            if (other := seen.setdefault(check_output(path, inputs).resolve(), name)) != name:
                raise InputError(
                    f"Two outputs have the same name, {path}: {other} and {name}. Give each its own."
                )
        if self.combine or self.histograms:
            require("uproot", "hep", "Writing ROOT files")
        if (self.pyhf or self.combine) and max(priors.values(), default=0) > WIDEST_PRIOR:
            raise InputError(
                f"A prior is a relative error, so 10% is 0.1. Exports take at most {WIDEST_PRIOR:g}; "
                "leave it out to let the process float."
            )

    def write(self, design: Design, command: Sequence[str]) -> Summary:
        """Return the design's summary, with what was written and what that warned of."""
        saves: list[tuple[Path | None, Callable[..., object]]] = [
            (self.rule, design.save),
            (self.pyhf, design.save_pyhf),
            (self.combine, design.save_combine),
            (self.histograms, design.save_histograms),
        ]
        with all_or_nothing():
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", SufficeWarning)
                for path, save in saves:
                    if path:
                        save(path, inputs=self.inputs)
            summary = design.summary()
            notes = dict.fromkeys(str(note.message) for note in caught if note.category is SufficeWarning)
            new = [note for note in notes if note not in summary.warnings]
            summary = summary.extended(list(self.paths.items()), warnings=new)
            if self.report:
                from suffice.display.pages import write_report

                write_report(self.report, summary, design.plots(), command, self.inputs)
        return summary
