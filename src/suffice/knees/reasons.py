"""The names of the verdicts."""

from enum import StrEnum


class Reason(StrEnum):
    """Why no knee is reported, or why a confirmation fails. Each equals its own name as text."""

    TOO_FEW_POINTS = "TOO_FEW_POINTS"
    BAD_INPUT = "BAD_INPUT"
    CONSTANT = "CONSTANT"
    WITHIN_NOISE = "WITHIN_NOISE"
    WEAK_SLOPE_CHANGE = "WEAK_SLOPE_CHANGE"
    LEVEL_SHIFT = "LEVEL_SHIFT"
    PEAK = "PEAK"
    SEVERAL_BENDS = "SEVERAL_BENDS"
    UNDECIDED = "UNDECIDED"
    SHAPE_MISMATCH = "SHAPE_MISMATCH"
    NONE_ASKED_FOR = "NONE_ASKED_FOR"
    SEGMENTED_MODEL_NOT_BETTER = "SEGMENTED_MODEL_NOT_BETTER"
