"""The kinds of rule that a file can hold."""

from importlib import import_module

from suffice.core.errors import InputError
from suffice.core.files import PathLike
from suffice.rules import saved
from suffice.rules.base import Rule

# A kind's module and class. Modules are imported on use, since some of them load compiled kernels.
KINDS = {
    "edges": ("edges", "EdgeRule"),
    "cuts": ("cuts", "CutRule"),
    "planes": ("quantizer", "Quantizer"),
    "features": ("features", "FeatureRules"),
    "design": ("design", "CategoryRule"),
}


def load_rule(path: PathLike) -> Rule:
    """Load a saved rule of any kind, from this or any earlier version of Suffice.

    Parameters
    ----------
    path : path
        A file written by a rule's or a fit's `save`, or by a command's `--output`.

    Returns
    -------
    Rule
        It has `assign`, `n_bins` and `names`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import suffice as sf
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "rule.json"
    >>> sf.EdgeRule([120, 130], ["mass"]).save(path)
    >>> sf.load_rule(path).assign([119, 120, 140]).tolist()
    [0, 1, 2]
    """
    with saved.open_document(path) as (kind, entries):
        if kind not in KINDS:
            raise InputError(f"its kind, {kind!r}, is unknown.")
        module, name = KINDS[kind]
        rule_class: type[Rule] = getattr(import_module(f"suffice.rules.{module}"), name)
        return rule_class.from_entries(entries)
