import pytest
import requests


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Empty caches, and no way to fetch anything."""

    def offline(url, **options):
        raise ConnectionError("no network in tests")

    monkeypatch.setenv("EQUIVALENCE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "tiktoken"))
    monkeypatch.setattr(requests, "get", offline)
