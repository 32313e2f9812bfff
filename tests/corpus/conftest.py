import pytest

from equivalence.cache import cache_dir
from equivalence.corpus import journal, tasks


@pytest.fixture(autouse=True)
def journals(tmp_path_factory, monkeypatch):
    """Each test has its own folder of journals, and tasks small enough that a few lines make several."""
    folder = tmp_path_factory.mktemp("journals")
    monkeypatch.setattr(journal, "cache_dir", lambda name: folder if name == "corpus" else cache_dir(name))
    monkeypatch.setattr(tasks, "CHUNK_CHARACTERS", 2000)
    return folder
