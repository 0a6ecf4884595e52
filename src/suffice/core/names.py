"""What a column's name says about its role."""

import re

_SAVED_INDEX = re.compile(r"unnamed: \d+|__index_level_\d+__|__null_dask_index__|level_\d+|\.\.\.1").fullmatch
_WEIGHT = re.compile(
    r"(?:(?:mc|gen|event|evt|total|sample|final|nominal)[ _.]?)?(?:weights?|wgt)(?:[ _.]?nom(?:inal)?)?",
    re.IGNORECASE,
).fullmatch
_ABOUT_WEIGHTS = re.compile(
    r"(?!score)(?:.*(?:weight|wgt|scale_?factor|cross_?section)|xsec)", re.IGNORECASE
).match
_IDENTIFIER = re.compile(
    r"index|idx|id|uid|entry|rdfentry_|rownames?|dsid|luminosityblock|lumi_?block|(?:mc_?)?channel_?number"
    r"|(?:row|event|evt|run|entry|lumi)[ _.]?(?:id|idx|index|no|nr|num|number)?|.*[ _.]id|(?-i:.*[a-z]I[dD])",
    re.IGNORECASE,
).fullmatch


def is_weight_name(name: str) -> bool:
    """Such a column is taken to hold the rows' weights."""
    return bool(_WEIGHT(name.strip()))


def is_about_weights(name: str) -> bool:
    """Such a column is a variation of the weights, or a factor in them."""
    return is_weight_name(name) or bool(_ABOUT_WEIGHTS(name))


def is_saved_index_name(name: str) -> bool:
    return bool(_SAVED_INDEX(name.lower()))


def is_identifier_name(name: str) -> bool:
    """Such a column is an identifier only if it also holds whole numbers."""
    return is_saved_index_name(name) or bool(_IDENTIFIER(name))
