"""`Subject.build` follows the content of a build, and not its place or its version number."""

import pytest

from equivalence.subjects import resolve


@pytest.mark.parametrize(
    ("spec", "changed"),
    [
        ("cmd:node 'port.py'", "port.py"),
        ("cmd:node 'my port/main.js'", "my port/main.js"),
        ("cmd:node main.js|cat", "main.js"),
        ("cmd:node ~/main.js", "main.js"),
        ("cmd:node $HOME/main.js", "main.js"),
        ("cmd:node sh", "sh"),
        ("py:port:load", "port.py"),
        ("py:port:load", "port/__init__.py"),
        ("py:my port/main.py:load", "my port/main.py"),
        ("tiktoken", "tiktoken/__init__.py"),
        ("tiktoken", "tiktoken_ext/openai_public.py"),
        ("tiktoken@.", "src/lib.rs"),
    ],
)
def test_a_build_is_the_same_in_another_place_and_changes_with_its_code(spec, changed, tmp_path, monkeypatch):
    def build(place, content):
        for name in ("pyproject.toml", "tiktoken/__init__.py", changed):
            (tmp_path / place / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / place / name).write_text(content if name == changed else "")
        monkeypatch.chdir(tmp_path / place)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / place))
        monkeypatch.setenv("HOME", str(tmp_path / place))
        return resolve(spec).build

    assert build("here", "one") == build("there", "one") != build("fork", "two")
