import pytest

from tests.scans import embed_by_colour


@pytest.fixture
def embedded(tmp_path, monkeypatch):
    return embed_by_colour(tmp_path, monkeypatch)
