"""How much a kernel handles at once. Arrays are padded to these sizes."""

TILE = 64  # rows
GROUP = 8  # bins
STRIP = 4  # columns


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
