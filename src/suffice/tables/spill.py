"""Blocks kept on disk between passes, so that text is parsed only once."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np

from suffice.core.blocks import Block
from suffice.tables.paths import ScratchFile
from suffice.tables.reader import reading


class Spill:
    def __init__(self) -> None:
        self._file = ScratchFile()
        self._starts: list[int] = []

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> "Spill | None":
        """Write the blocks, or give up if they would take over half of the temporary folder's room."""
        try:
            room = shutil.disk_usage(tempfile.gettempdir()).free // 2
            spill = cls()
            with spill._file.path.open("wb") as stream:
                for block in blocks:
                    for array in (block.scores, block.weights, block.features):
                        np.save(stream, array)
                    spill._starts.append(block.start)
                    if stream.tell() > room:
                        return None
        except OSError:
            return None
        return spill

    def blocks(self) -> Iterator[Block]:
        path = self._file.path
        with reading(str(path), "a temporary copy", ValueError, EOFError), path.open("rb") as stream:
            for start in self._starts:
                scores, weights, features = (np.load(stream) for _ in range(3))
                yield Block(scores, weights, start, features)
