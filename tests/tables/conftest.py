import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a few rows span several chunks and blocks."""
    monkeypatch.setattr("suffice.tables.delimited.CHUNK_CHARACTERS", 40)
    monkeypatch.setattr("suffice.tables.reader.BLOCK_CELLS", 24)
