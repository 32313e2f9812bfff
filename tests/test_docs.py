"""The docs' examples, links and reference. docs/development.md says what each kind of fence means."""

import dataclasses
import importlib.util
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import equivalence
from equivalence.cli import COMMANDS, main
from equivalence.run.options import Options

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_NETWORK = re.compile(r"\b[a-z]+\d+k_base\b|\bhf:")
# It shows a function to add to a module of the package.
FRAGMENT = "@rule("

# A fork that builds without a registry or Rust: the installed tiktoken, with one line changed.
BACKEND = f"""
import pathlib, zipfile

PACKAGE = pathlib.Path({importlib.util.find_spec("tiktoken").origin!r}).parent

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name = "tiktoken-9.0-py3-none-any.whl"
    with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
        for file in filter(pathlib.Path.is_file, PACKAGE.iterdir()):
            changed = b"bpe.encode_ordinary(text.removeprefix(chr(0xFEFF)))"
            wheel.writestr("tiktoken/" + file.name, file.read_bytes().replace(b"bpe.encode_ordinary(text)", changed))
        wheel.writestr("tiktoken_ext/__init__.py", "")
        wheel.writestr("tiktoken-9.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiktoken\\nVersion: 9.0\\n")
        wheel.writestr("tiktoken-9.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("tiktoken-9.0.dist-info/RECORD", "")
    return name
"""
FORK = {
    "my-fork/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]',
    "my-fork/backend.py": BACKEND,
}


def read(page):
    return page.read_text(encoding="utf-8")


def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(read(page))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def fences(page):
    return [token for token in tokens(page) if token.type == "fence"]


def runs(fence):
    return fence.info in ("console", "python") and not (
        NEEDS_NETWORK.search(fence.content) or FRAGMENT in fence.content
    )


def save(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content, encoding="utf-8")


def output_of(command):
    program, *arguments = shlex.split(command, comments=True)
    if program == "equivalence":
        return CliRunner().invoke(main, arguments, catch_exceptions=False).output
    return subprocess.run([sys.executable, "-m", program, *arguments], capture_output=True, text=True).stdout


def matches(shown, output):
    """`...` stands for any text, or for none. A slow run's progress lines are left out."""
    printed = re.sub(r"(?m)^\[\d+ s\] .*\n| +$", "", output).strip()
    parts = (re.escape(part.strip()) for part in shown.split("..."))
    return re.fullmatch(".*".join(parts), printed, re.DOTALL) is not None


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    folder = tmp_path / "new us\u00e9r"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("COLUMNS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.mark.parametrize("page", [p for p in PAGES if any(map(runs, fences(p)))], ids=lambda page: page.name)
def test_the_examples_do_what_the_page_shows(page, empty_folder):
    for name, content in FORK.items():
        save(name, content)
    for fence in fences(page):
        if title := re.search(r'title="(.+)"', fence.info):
            save(title[1], fence.content)
        elif runs(fence) and fence.info == "python":
            exec(fence.content, {})
        elif runs(fence):
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", fence.content):
                output = output_of(command)
                # An error must be shown, and not hidden in a `...`.
                failed = re.search("(?m)^(Error|INCOMPLETE)", output) and not shown.startswith("Error")
                assert matches(shown, output) and not failed, f"$ {command}\n{output}"


def test_an_example_with_other_output_does_not_match():
    assert matches("a\n...\nc 1 in ...\n", "a\n[15 s] 50%\nb\nc 1 in 2\n")
    assert not matches("a\n...\nc\n", "a\nb\nd\n")
    assert not matches("a\n", "a\nb\n")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", read(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_resolves():
    broken = []
    for page in PAGES:
        for token in tokens(page):
            link = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
            target = page.parent / unquote(link.path) if link.path else page
            if not link.scheme and not (
                target.exists() and (not link.fragment or link.fragment in anchors(target))
            ):
                broken.append(f"{page.name}: {link.geturl()}")
    assert broken == []


def command_named(name):
    return main.get_command(click.Context(main), name)


def test_every_command_line_parses():
    lines = [
        line
        for page in PAGES
        for fence in fences(page)
        for line in re.findall(
            r"(?m)^(?:\$ |  Replay +)?equivalence (.*)", fence.content.replace("\\\n", " ")
        )
    ]
    assert len(lines) > 30
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        command_named(name).make_context(name, arguments)


def test_commands_in_running_text_name_real_options():
    for page in PAGES:
        for token in tokens(page):
            if token.type == "code_inline" and (line := re.match(r"equivalence (\w+)(.*)", token.content)):
                options = {name for option in command_named(line[1]).params for name in option.opts}
                assert set(re.findall(r"--[a-z-]+", line[2])) <= options, f"{page.name}: {token.content}"


def test_the_reference_names_every_command_option_and_keyword():
    shared, *sections = read(ROOT / "docs/commands.md").split("\n## ")
    by_heading = {word: section for section in sections for word in section.split("\n")[0].split(", ")}
    for name in COMMANDS:
        named = set(re.findall(r"--[a-z-]+", shared + by_heading[name]))
        options = {
            option.opts[0] for option in command_named(name).params if isinstance(option, click.Option)
        }
        assert options <= named, name
    words = set(re.findall(r"\w+", by_heading["Library"]))
    assert {*equivalence.__all__, *(field.name for field in dataclasses.fields(Options))} <= words


def test_every_nox_session_is_described():
    found = re.findall(
        r'@nox\.session.*\ndef (\w+)|^tool\(\s*"(\w+)"', read(ROOT / "noxfile.py"), re.MULTILINE
    )
    described = re.findall(r"(?m)^\| `(\w+)` \|", read(ROOT / "docs/development.md").split("\n## ")[1])
    assert sorted(map("".join, found)) == sorted(described)
