import pytest
import tiktoken.load


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Empty caches, and no way for tiktoken to fetch anything."""

    def offline(url):
        raise ConnectionError("no network in tests")

    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "tiktoken"))
    monkeypatch.setattr(tiktoken.load, "read_file", offline)
