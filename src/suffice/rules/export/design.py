"""A design's learnt model as C++ statements, from the template beside this file."""

from importlib.resources import files
from typing import Any

from suffice.core.errors import InputError
from suffice.rules.classifier import FLOOR
from suffice.rules.event_folds import GOLDEN
from suffice.rules.export import cpp


def design_statements(rule: Any) -> list[str]:
    from jinja2 import Environment, StrictUndefined

    if not rule.classifier.can_be_saved:
        raise InputError(
            "This classifier is another library's, and cannot be written in C++. Save the design and export "
            "that rule, which reads the classifier's outputs, or use the built-in classifier."
        )
    channels, first = [], 0
    for code, channel in enumerate(rule.channels):
        channels.append({"code": code, "cells": channel.cells, "bins": first + channel.groups})
        first += channel.n_bins
    environment = Environment(undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(files(__package__).joinpath("design.cpp.jinja").read_text("utf-8"))
    text = template.render(
        rule=rule,
        classifier=rule.classifier,
        discriminant=rule.discriminant,
        folds=rule.folds,
        channels=channels,
        width=rule.discriminant.width(rule.classifier),
        constants=lambda name, values: "\n".join(cpp.constants(name, values)),
        floor=FLOOR,
        golden=int(GOLDEN),
    )
    return text.splitlines()
