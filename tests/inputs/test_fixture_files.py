import tomllib
from dataclasses import replace

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from equivalence.errors import EquivalenceError
from equivalence.inputs.fixtures import Fixture, add_fixture, files, load_fixtures
from equivalence.inputs.spelling.toml_text import from_toml, toml_source

CASE = '[[case]]\nname = "one"\nreason = "Why."\ntext = "a b"\n'
FULL = """# Ours.
[[case]]
name = "full"
reason = "Every key."
link = "https://example.org/1"
text = ["é\\r\\n", { repeat = "ab", times = 2 }, { code_points = [0xD800] }]
special = true
wrap = true
only = ["cl100k_base", "my.json"]
pieces.cl100k_base = ["a", [{ repeat = "b", times = 3 }]]
ids."my.json" = [0, 7]

[[case]]
name = "lines"
reason = "A line end in the file is LF in the text."
text = '''a
b'''
"""


def saved(folder, content, name="cases.toml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def test_every_key_is_read(tmp_path):
    path = saved(tmp_path, FULL)
    full, lines = load_fixtures([path])
    assert full == Fixture(
        "full",
        "Every key.",
        "é\r\nabab\ud800",
        special=True,
        wrap=True,
        source=path,
        pieces={"cl100k_base": ["a", "bbb"]},
        ids={"my.json": [0, 7]},
        only=("cl100k_base", "my.json"),
        link="https://example.org/1",
    )
    assert (full.runs_on("my.json"), full.runs_on("r50k"), lines.runs_on("r50k")) == (True, False, True)


def test_a_file_saved_on_windows_gives_the_same_cases(tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    saved(folder, "\ufeff" + FULL.replace("\n", "\r\n") + "\r\n", "CASES.TOML")
    saved(folder, b"\x00\x05", "._CASES.TOML")
    clean = saved(tmp_path, FULL)
    assert [replace(case, source=clean) for case in load_fixtures([folder])] == load_fixtures([clean])


def test_a_file_named_twice_is_read_once(tmp_path):
    assert len(load_fixtures([saved(tmp_path, CASE), tmp_path])) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no cases"),
        (CASE + CASE, "Two cases are named 'one'"),
        (CASE.replace("[[case]]", "[[cases]]"), "Did you mean 'case'"),
        (CASE.replace("[[case]]", "[case]"), "double brackets"),
        (CASE + "specail = true", r"case 1 \('one'\): Unknown key 'specail'. Did you mean 'special'"),
        (CASE + 'special = "yes"', "Expected `bool`"),
        (CASE + "ids = [1]", "ids.MODEL"),
        (CASE + "ids.glm-4.6 = [1]", "Quote a MODEL"),
        (CASE + "ids.r50k = [-1]", "An id is"),
        (CASE + 'only = ["r50k"]\nids.o200k = [1]', "`only` leaves out"),
        (CASE.replace('reason = "Why."\n', ""), "missing required field `reason`"),
        (CASE.replace("Why.", " "), "reason is empty"),
        (CASE.replace('"a b"', "1234"), "1234 is not a text"),
        (CASE.replace('"a b"', '"a'), "not valid TOML.*line 4"),
        (CASE.replace('"a b"', "[" * 5000), "not valid TOML"),
        (CASE.replace('"a b"', '{ repeat = "a", time = 2 }'), "Did you mean 'times'"),
        (CASE.replace('"a b"', '{ repeat = "a", times = -1 }'), "is not a text"),
        (CASE.replace('"a b"', "{ code_points = [0x110000] }"), "0 to 0x10FFFF"),
        (CASE.replace('"a b"', '{ repeat = "ab", times = 1_000_000_000_000 }'), "the limit is 20,000,000"),
        (CASE + "pieces.r50k = [" + '{ repeat = "a", times = 9_000_000 },' * 999 + "]", "the limit is"),
        (CASE.encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(content, message, tmp_path):
    with pytest.raises(EquivalenceError, match=message) as refusal:
        load_fixtures([saved(tmp_path, content)])
    assert "cases.toml" in str(refusal.value)


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(EquivalenceError, match=r"holds no \.toml file"):
        load_fixtures([tmp_path])
    with pytest.raises(EquivalenceError, match="Cannot read"):
        load_fixtures([tmp_path / "absent.toml"])


def test_a_name_used_in_two_files_is_refused(tmp_path):
    with pytest.raises(EquivalenceError, match=r"a\.toml and .*b\.toml"):
        load_fixtures([saved(tmp_path, CASE, "a.toml"), saved(tmp_path, CASE, "b.toml")])


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_FILE_CHARACTERS"])
def test_a_file_past_a_limit_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(files, limit, 2)
    with pytest.raises(EquivalenceError, match="over"):
        load_fixtures([saved(tmp_path, CASE)])


def test_an_added_case_reads_back_and_is_not_added_twice(tmp_path):
    full = load_fixtures([saved(tmp_path, FULL)])[0]
    full = replace(full, source=tmp_path / "new" / "found.toml", reason='A "\U0001f600"\x7f\n\\')
    assert add_fixture(full.source, full)
    assert not add_fixture(full.source, replace(full, name="again"))
    assert load_fixtures([full.source]) == [full]


def test_an_added_case_keeps_any_model_names_and_an_empty_text(tmp_path):
    names = ["r50k", "my.json", 'a "b"\\c\x7f\x1b\n\xe9', ""]
    pieces, ids = {name: ["\ud800", "a" * 40] for name in names}, {name: [] for name in names}
    fixture = Fixture(
        "odd", "Why.", "", source=tmp_path / "a.toml", pieces=pieces, ids=ids, only=tuple(names)
    )
    assert add_fixture(fixture.source, fixture)
    assert load_fixtures([fixture.source]) == [fixture]


def test_adding_keeps_comments_and_line_ends_and_finds_a_free_name(tmp_path):
    before = ("# Keep me.\n" + CASE).replace("\n", "\r\n").encode()
    path = saved(tmp_path, before)
    assert add_fixture(path, Fixture("one", "Now special.", "a b", special=True))
    assert add_fixture(path, Fixture("one", "Now with ids.", "a b", ids={"r50k": [1]}))
    assert path.read_bytes().startswith(before)
    assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert [case.name for case in load_fixtures([path])] == ["one", "one-2", "one-3"]


def test_adding_leaves_a_file_of_another_kind_alone(tmp_path):
    path = saved(tmp_path, "[project]\n")
    with pytest.raises(EquivalenceError, match="Unknown key 'project'"):
        add_fixture(path, Fixture("one", "Why.", "a"))
    assert path.read_text() == "[project]\n"


CHARACTERS = st.integers(0, 0x10FFFF).map(chr) | st.sampled_from('a"\\\n\r\x00\x7f\ud83d\ude00\u0301')
RUNS = st.tuples(st.lists(CHARACTERS, max_size=3), st.sampled_from([1, 1, 40]))


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(RUNS, max_size=4))
def test_any_text_survives_toml(runs):
    text = "".join("".join(unit) * times for unit, times in runs)
    assert from_toml(tomlkit.value(toml_source(text))) == text
    assert from_toml(tomllib.loads(f"text = {toml_source(text)}")["text"]) == text


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("é 中\n", '"é 中\\n"'),
        ("\xa0\ufeff\ufe0f", '"\\u00A0\\uFEFF\\uFE0F"'),
        ("\u1100\u1161", '"\\u1100\\u1161"'),
        (" " * 1_000_000 + "x", '[{ repeat = " ", times = 1000000 }, "x"]'),
        ("\ud83d\ude00", "[{ code_points = [0xD83D, 0xDE00] }]"),
    ],
    ids=["plain", "invisible", "unnormalized", "long", "surrogates"],
)
def test_a_text_is_written_so_that_it_can_be_read(text, source):
    assert toml_source(text) == source


@pytest.mark.parametrize("name", [".", "a" * 300], ids=["loop", "long"])
def test_a_path_that_leads_nowhere_is_an_error(tmp_path, name):
    (tmp_path / "loop.toml").symlink_to("loop.toml")
    with pytest.raises(EquivalenceError, match="Cannot read the fixtures"):
        load_fixtures([tmp_path / name])
