"""What a column's name and content suggest about its role. Only `roles` decides what follows from that."""

import re
from collections.abc import Sequence

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError
from suffice.core.expressions import Expression

HEAD_ROWS = 1000  # that contents are judged on. Whatever stops a run is then checked on all rows.
COUNTED_ROWS = 100_000  # that are searched for a repeat
LEAST_COUNTED_ROWS = 20
# A measurement that should repeat this often by chance fails to with a probability of e^-10.
EXPECTED_REPEATS = 10
# Weights of which 40% are negative still have a mean of 0.2 of their root mean square. Most scores have 0.
LEAST_MEAN_OF_WEIGHTS = 0.2
APPLIED_BINS = "bin"  # the column that `suffice apply` adds
ROW_INDEX = "a row index"
PROCESS_NAMES = ("W", "Wt")  # spelled just so, beside known weights, these are processes' shares

_SAVED_INDEX = re.compile(r"unnamed: \d+|__index_level_\d+__|__null_dask_index__|\.\.\.1|", re.I)
_IDENTIFIER = re.compile(
    r"index|idx|id|uid|entry|rdfentry_|rownames?|dsid|luminosityblock|lumi_?block|(?:mc_?)?channel_?number"
    r"|(?:row|event|evt|run|entry|lumi)[ _.]?(?:id|idx|index|no|nr|num|number)?|.*[ _.]id|(?-i:.*[a-z]I[dD])"
    r"|level_\d+",
    re.I,
)
_OWNER = r"(?:(?:mc|gen|event|evt|total|sample|final|nominal)[ _.]?)"
_WEIGHT = re.compile(rf"{_OWNER}?(?:weights?|wgt)(?:[ _.]?nom(?:inal)?)?", re.I)
_LEADS_WITH_WEIGHT = re.compile(rf"{_OWNER}?(?:weights?|wgt|scale_?factor)(?-i:$|[^a-z])", re.I)
_MENTIONS_WEIGHT = re.compile(r"weight(?!ed)|wgt|wght|scale_?factor", re.I)
_SHORT_FOR_WEIGHT = re.compile(rf"{_OWNER}?(?:w|wts?|sf)(?:[ _.]?(?:mc|nom|nominal))?|scale\d+fb", re.I)
_NORMALISATION = re.compile(r"xsec.*|cross_?section.*|sum_?(?:of_?)?w(?:eights)?", re.I)


class Head:
    """The first rows of some numeric columns."""

    def __init__(self, table: Columns, names: Sequence[str]) -> None:
        self.table = table
        values = table.head(names, HEAD_ROWS)
        self._columns: dict[str, Floats] = dict(zip(names, values.T, strict=True))
        self._n_rows = len(values)
        fractions = (np.floor(values) < values).sum(axis=0).tolist()
        self.whole = {name for name, count in zip(names, fractions, strict=True) if not count}
        self.least = dict(zip(names, np.fmin.reduce(values, axis=0, initial=np.inf).tolist(), strict=True))
        self.most = dict(zip(names, np.fmax.reduce(values, axis=0, initial=-np.inf).tolist(), strict=True))

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name]

    def __len__(self) -> int:
        return self._n_rows


def is_weight_name(name: str) -> bool:
    """The documented names of a column of weights."""
    return bool(_WEIGHT.fullmatch(name.strip()))


def is_about_weights(name: str, weight: str | None, has_weights: bool) -> bool:
    """Whether a name plainly belongs to weights, to a variation of the column `weight`, or to a factor."""
    if weight and re.fullmatch(rf"{re.escape(weight)}[ _.]?(?:.*[ _.])?(?:up|down|dn)", name, re.I):
        return True
    if has_weights:
        return is_weight_name(name) or bool(_LEADS_WITH_WEIGHT.match(name))
    return is_weight_name(name) and not name.strip().casefold().startswith("weight")


def mentions_weights(name: str) -> bool:
    return bool(_MENTIONS_WEIGHT.search(name))


def is_normalisation_name(name: str) -> bool:
    return bool(_NORMALISATION.fullmatch(name))


def possible_weights(table: Columns, names: Sequence[str]) -> list[str]:
    """Return the columns whose names hint at weights, and whose values are mostly positive."""
    hinted = [name for name in names if mentions_weights(name) or _SHORT_FOR_WEIGHT.fullmatch(name.strip())]
    hinted = [name for name, kind in zip(hinted, table.kinds(hinted), strict=True) if kind is Kind.NUMBER]
    if not hinted:
        return []
    sums, squares, count = np.zeros(len(hinted)), np.zeros(len(hinted)), 0
    for block in table.blocks(hinted, missing=hinted):
        sums += np.nansum(block, axis=0)
        squares += np.nansum(block**2, axis=0)
        count += len(block)
    # The second term is three standard errors of a mean that is really zero.
    positive = sums > np.sqrt(squares) * max(LEAST_MEAN_OF_WEIGHTS * count**0.5, min(3, count**0.5 / 2))
    return [name for name, is_positive in zip(hinted, positive, strict=True) if is_positive]


def lone_positive(head: Head, names: Sequence[str]) -> list[str]:
    """Return the only column that is never negative, if it is no share.

    The score of a shape takes both signs, and that of a signal strength lies between 0 and 1.
    """
    unsigned = [name for name in names if head.least[name] >= 0]
    if len(unsigned) != 1 or len(names) < 2 or head.most[unsigned[0]] <= max(1, head.least[unsigned[0]]):
        return []
    blocks = head.table.blocks(unsigned, missing=unsigned)
    return [] if any((block < 0).any() for block in blocks) else unsigned


def codes_among_fractions(head: Head, names: Sequence[str]) -> list[str]:
    """Return the columns that hold only 0, 1, 2 and so on, if others hold fractions."""
    if all(name in head.whole for name in names):
        return []
    codes = [name for name in names if name in head.whole and 0 <= head.least[name] < head.most[name]]
    for block in head.table.blocks(codes, missing=codes) if codes else ():
        spoilt = ((np.floor(block) < block) | (block < 0)).any(axis=0)
        if spoilt.any():
            return codes_among_fractions(head, [n for n in names if n not in np.array(codes)[spoilt]])
    return codes


def copies_of(weights: str | Floats, head: Head, names: Sequence[str]) -> list[str]:
    """Return the columns that are a multiple of weights that vary, which are a column or given apart."""
    first = head[weights] if isinstance(weights, str) else weights[: len(head)]
    if (first != first[:1]).any():
        return [name for name in names if in_proportion(head[name], first)]
    # A table often begins with one sample, whose rows all have the same weight.
    if not (flat := [name for name in names if head.least[name] == head.most[name]]):
        return []
    spread, stride = head.table.thinned([*flat, weights] if isinstance(weights, str) else flat, COUNTED_ROWS)
    beside = spread[:, -1] if isinstance(weights, str) else weights[::stride]
    return [name for name, values in zip(flat, spread.T, strict=False) if in_proportion(values, beside)]


def factors_of(table: Columns, name: str) -> set[str]:
    """Return the columns from which a defined one is computed."""
    read = (read for text in table.definitions_for([name]).values() for read in Expression(text).columns)
    return {table.find(each) for each in read if table.has(each)}


def bookkeeping(table: Columns, names: Sequence[str]) -> dict[str, str]:
    """Return the saved indices, the identifiers that say so by name, and an applied rule's bins."""
    saved = table.saved_indices()
    found = {name: ROW_INDEX for name in names if name in saved or _SAVED_INDEX.fullmatch(name)}
    for name in names:
        why = "an applied rule's bins" if name == APPLIED_BINS else "an identifier"
        is_suspect = name == APPLIED_BINS or _IDENTIFIER.fullmatch(name.strip())
        if is_suspect and name not in found and not _is_measured(table, name):
            found[name] = why
    return found


def counters(head: Head, names: Sequence[str]) -> dict[str, str]:
    """Return the columns of whole numbers that never repeat, where a measurement would."""
    suspects = [name for name in names if name in head.whole and _never_repeats(head[name])]
    if not suspects or len(head) < LEAST_COUNTED_ROWS:
        return {}
    found = {}
    for name, values in zip(suspects, head.table.head(suspects, COUNTED_ROWS).T, strict=True):
        # Among n values with a typical gap g between neighbours, about n / (2 g) would repeat by chance.
        typical_gap = np.median(np.diff(np.sort(values)))
        is_dense = len(values) >= 2 * EXPECTED_REPEATS * typical_gap
        if _never_repeats(values) and (is_dense or name.strip().casefold().endswith("id")):
            found[name] = "an identifier"
    return found


def gives_away(values: Floats, classes: Labels, most_values: int) -> bool:
    """Whether a column with few values is a label in disguise, or a constant of each sample.

    Real features never sort the classes perfectly.
    """
    distinct, places = np.unique(values, return_inverse=True)
    if not 1 < len(distinct) <= most_values:
        return False
    n_pairs = len(np.unique(classes.astype(np.int64) * len(distinct) + places))
    return n_pairs in (len(distinct), len(np.unique(classes)))


def in_proportion(values: Floats, weights: Floats) -> bool:
    if len(values) != len(weights) or not np.isfinite([values, weights]).all():
        return False
    if not (weights != weights[:1]).any():
        return False
    row = np.abs(weights).argmax()
    scaled = weights * (values[row] / weights[row])
    return bool(values[row] != 0 and (np.abs(values - scaled) <= 1e-6 * np.abs(values)).all())


def _never_repeats(values: Floats) -> bool:
    return bool(np.isfinite(values).all()) and len(np.unique(values)) == len(values)


def _is_measured(table: Columns, name: str) -> bool:
    """A column of fractions is a measurement, whatever it is called."""
    if table.kinds([name]) != [Kind.NUMBER]:
        return False
    try:
        return name not in Head(table, [name]).whole
    except InputError:  # codes such as 17b among the numbers
        return False
