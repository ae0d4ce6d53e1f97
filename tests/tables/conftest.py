import pytest

from rarewood.tables.formats import spans


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    """Cut text files into many parts of a few rows each."""
    monkeypatch.setattr(spans, "CHUNK_BYTES", 64)
    monkeypatch.setattr(spans, "BYTES_A_COLUMN", 1)
