"""`hf:ORG/NAME/FILE.gguf`, against a stand-in for the Hub on loopback. The file is 30 GB, nearly all zeros."""

import hashlib
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest
import requests
from huggingface_hub import constants

from equivalence.errors import ModelError
from equivalence.formats import load
from equivalence.formats.gguf.metadata import Type, Value, read_metadata, serialize
from equivalence.formats.source import Source
from tests.formats.test_hub import hub, stop  # noqa: F401 (a fixture)
from tools.small_ggufs import bpe

NAME, SIZE = "hf:org/name/q4/model.gguf", 30 << 30


class Weights(BaseHTTPRequestHandler):
    """Serves `server.content` followed by zeros. `server.ranges` says whether it heeds a Range header."""

    def do_HEAD(self):
        server = self.server
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "") if server.ranges else None
        start, end = (int(wanted[1]), int(wanted[2]) + 1) if wanted else (0, SIZE)
        status = server.status if self.path.endswith("/main/q4/model.gguf") else 404
        self.send_response(206 if wanted and status == 200 else status)
        self.send_header("ETag", hashlib.sha256(server.content).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(end - start if status == 200 else 0))
        self.end_headers()
        return start, end

    def do_GET(self):
        start, end = self.do_HEAD()
        with suppress(ConnectionError):
            for at in range(start, min(end, 100 << 20), 1 << 16):
                size = min(1 << 16, end - at)
                self.wfile.write(self.server.content[at : at + size].ljust(size, b"\0"))
                self.server.sent += size

    def log_message(self, *_):
        pass


@pytest.fixture
def weights(hub, monkeypatch):  # noqa: F811
    def get_from_the_stand_in(url, **options):
        assert url.startswith(f"http://127.0.0.1:{hub.server_port}/")
        return requests.request("GET", url, **options)

    monkeypatch.setattr(requests, "get", get_from_the_stand_in)
    # The vocabulary comes after 3 MB of other metadata, so that it takes several requests.
    other = {
        "split.count": Value(Type.UINT16, 3),
        "general.description": Value(Type.STRING, b"x" * 3_000_000),
    }
    hub.content = serialize(other | read_metadata(Source("", bpe())).values)
    hub.RequestHandlerClass, hub.sent, hub.ranges, hub.status = Weights, 0, True, 200
    return hub


@pytest.mark.parametrize("ranges", [True, False])
def test_only_the_metadata_is_downloaded(weights, ranges):
    weights.ranges = ranges
    model = load(NAME)
    assert model.vocabulary[b"ab"] == 256 and model.name == NAME
    assert weights.sent < (8 if ranges else 60) << 20
    # llama.cpp would look for the other shards.
    assert b"split.count" not in model.origin.path.read_bytes()


def test_a_copy_is_kept_until_the_file_changes_and_serves_offline(weights, monkeypatch):
    load(NAME)
    weights.sent = 0
    assert b"ab" in load(NAME).vocabulary and not weights.sent
    weights.content = bpe(merges=["b a"])
    assert b"ba" in load(NAME).vocabulary
    stop(weights)
    assert b"ba" in load(NAME).vocabulary
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="Cannot get"):
        load(NAME + "@other")


def test_failures_are_explained(weights):
    with pytest.raises(ModelError, match=r"has no file other\.gguf"):
        load("hf:org/name/other.gguf")
    weights.content = b"<html>"
    with pytest.raises(ModelError, match="does not start with GGUF"):
        load(NAME)
    weights.status = 403
    with pytest.raises(ModelError, match="refuses access"):
        load(NAME)
