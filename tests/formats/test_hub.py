"""`hf:` models, through the real huggingface_hub and a stand-in for the Hub on loopback."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, file_download, utils

from equivalence.errors import ModelError
from equivalence.formats import load
from equivalence.formats.hub import asking_once
from equivalence.formats.listing import tokenizer_files
from equivalence.proof import prove
from equivalence.reference import Reference
from tests.formats.builders import document

SPACED = {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`, by "REVISION/PATH". A tuple there is a failure: a status and its headers."""

    def do_HEAD(self):
        key = self.path.removeprefix("/org/name/resolve/")
        self.server.asked.add(key)
        commit = {"X-Repo-Commit": hashlib.sha1(key.split("/")[0].encode()).hexdigest()}
        absent = (404, {} if self.server.mirror else {"X-Error-Code": "EntryNotFound", **commit})
        found = self.server.files.get(key, absent)
        body = (
            b""
            if isinstance(found, tuple)
            else (found if isinstance(found, str) else json.dumps(found)).encode()
        )
        status, headers = found if not body else (200, {"ETag": hashlib.sha1(body).hexdigest(), **commit})
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def configure(monkeypatch, **settings):
    """Changes huggingface_hub's settings. Its older releases keep copies in a module and in their sessions."""
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(file_download, name, value, raising=False)
    if hasattr(utils, "reset_sessions"):
        utils.reset_sessions()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.asked, server.mirror = {"main/tokenizer.json": document()}, set(), False
    url = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    configure(monkeypatch, **settings)
    monkeypatch.setattr(time, "sleep", lambda _: None)  # huggingface_hub waits between retries.
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    stop(server)


def stop(server):
    server.shutdown()
    server.server_close()


def abc(spec, **options):
    return Reference(load(spec, **options)).encode("abc")


def test_side_files_come_from_the_same_revision_and_subfolder(hub):
    for place in ("v2", "main/sub", "v2/sub"):
        hub.files[f"{place}/tokenizer.json"] = document()
    for place in ("v2", "main/sub"):
        hub.files[f"{place}/tokenizer_config.json"] = SPACED
    assert abc("hf:org/name") == abc("hf:org/name/sub@v2") == abc("hf:org/name/tokenizer.json@v2") == [257]
    assert abc("hf:org/name@v2") == abc("hf:org/name/sub") == [32, 257]
    assert prove("hf:org/name", "hf:org/name@v2").ids == "differ"


def test_the_hub_is_asked_once_about_each_file_inside_a_block(hub):
    with asking_once():
        assert abc("hf:org/name") == [257]
        hub.asked.clear()
        hub.files["main/tokenizer_config.json"] = SPACED
        assert abc("hf:org/name") == abc("hf:org/name/tokenizer.json") == [257]
        assert not hub.asked
    load("hf:org/name")
    assert "main/tokenizer.json" in hub.asked


def test_a_repository_may_have_only_vocab_and_merges(hub):
    hub.files = {
        "main/vocab.json": document()["model"]["vocab"],
        "main/merges.txt": "a b\nab c\n",
        "main/tokenizer_config.json": SPACED,
    }
    assert abc("hf:org/name/merges.txt", pattern="gpt2") == [257]
    assert abc("hf:org/name") == [32, 257]


def test_weights_are_never_asked_for(hub):
    hub.files["main/model.safetensors"] = "weights"
    load("hf:org/name")
    with pytest.raises(ModelError, match=r"no tokenizer\.json, vocab\.json"):
        load("hf:org/name/model.safetensors")
    assert "main/tokenizer.json" in hub.asked
    assert "main/model.safetensors" not in hub.asked


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (403, {}, "refuses access .403.*fine-grained"),
        (403, {"X-Error-Code": "GatedRepo"}, "gated. Accept its terms"),
        (403, {"X-Error-Message": "Access to this resource is disabled."}, "disabled"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "rejects the token"),
        (401, {"X-Error-Code": "RepoNotFound"}, "no such model"),
        (404, {"X-Error-Code": "RepoNotFound"}, "no such model"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "no such revision"),
        (429, {}, "limits your requests"),
        (503, {}, "the error 503"),
        (200, {}, "does not answer as the Hub does"),
    ],
)
@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json"])
def test_each_failure_gets_its_own_cause(hub, file, status, headers, cause):
    hub.files[f"main/{file}"] = (status, headers)
    with pytest.raises(ModelError, match=f"hf:org/name: .*{cause}"):
        load("hf:org/name")


@pytest.mark.parametrize("spec", ["hf:", "hf:org/name/../x", "hf:org/na me"])
def test_a_malformed_name_is_refused(hub, spec):
    with pytest.raises(ModelError, match="not a name of the form"):
        load(spec)
    assert not hub.asked


def test_a_hub_that_is_down_cannot_be_reached(hub):
    stop(hub)
    with pytest.raises(ModelError, match="cannot be reached"):
        load("hf:org/name")


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("offline_mode", [False, True])
def test_a_repository_that_was_loaded_once_loads_without_the_hub(hub, monkeypatch, mirror, offline_mode):
    hub.mirror = mirror
    hub.files["main/tokenizer_config.json"] = SPACED
    load("hf:org/name")
    stop(hub)
    configure(monkeypatch, HF_HUB_OFFLINE=offline_mode)
    assert abc("hf:org/name") == [32, 257]
    assert prove("hf:org/name", "hf:org/name").ids == "equal"


def test_a_side_file_that_may_exist_is_not_taken_for_absent_offline(hub, monkeypatch):
    load("hf:org/name/tokenizer.json")
    configure(monkeypatch, HF_HUB_OFFLINE=True)
    with pytest.raises(
        ModelError, match=r"tokenizer_config\.json.*HF_HUB_OFFLINE.*hf:org/name/tokenizer\.json"
    ):
        load("hf:org/name")
    assert abc("hf:org/name/tokenizer.json") == [257]


def test_another_model_file_that_cannot_be_had_leaves_a_proof_undecided(hub):
    hub.files["main/tokenizer.model"] = (403, {})
    assert abc("hf:org/name") == [257]
    assert "tokenizer.model" in prove("hf:org/name", "hf:org/name@main").ids_reason


def test_a_name_without_an_organisation_is_not_listed(monkeypatch):
    """`hf:gpt2/tokenizer.json` would name another repository, so there is no way to name its files."""
    monkeypatch.setattr("huggingface_hub.HfApi.list_repo_files", lambda *_, **__: ["tokenizer.json"])
    assert tokenizer_files("hf:org/name/@v1") == {"tokenizer.json": "hf:org/name/tokenizer.json@v1"}
    with pytest.raises(ModelError, match="hf:ORG/gpt2"):
        tokenizer_files("hf:gpt2")
