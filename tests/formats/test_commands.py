import json
import shlex

import pytest
from click.testing import CliRunner

from equivalence.cli import main
from tests.formats.builders import added, document, put


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "t.json", document(added_tokens=[added("<s>", 258)]))
    put(
        tmp_path / "wrapped.json",
        document(post_processor={"type": "BertProcessing", "cls": ["a", 1], "sep": ["b", 2]}),
    )
    return lambda line, stdin=None: CliRunner().invoke(main, shlex.split(line), input=stdin)


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("encode t.json 'abc<s>'", "257 60 115 62\n"),
        ("encode t.json 'abc<s>' --special --json", "[257, 258]\n"),
        ("encode wrapped.json '' --wrap", "1 2\n"),
        ("encode t.json -- -a", "45 97\n"),
        ("decode t.json 257 258", "abc<s>"),
        ("decode t.json '[257, 10]' --json", '"abc\\n"\n'),
    ],
)
def test_commands_print_their_result_and_nothing_else(run, line, output):
    result = run(line, b"ignored")
    assert (result.exit_code, result.stdout, result.stderr) == (0, output, "")


def test_text_passes_through_standard_input_and_output_unaltered(run):
    text = "\ufeffa\r\nb\r\x1b[31m\0\u4e2d\n".encode()
    assert run("decode t.json", run("encode t.json", text).stdout).stdout_bytes == text


def test_pieces_come_with_their_spans_and_ids(run):
    rows = json.loads(run("encode wrapped.json '\u00e9 ab' --pieces --wrap --json").stdout)
    assert [tuple(row.values()) for row in rows] == [
        ("", [0, 0], [0, 0], [1]),
        ("\u00e9", [0, 2], [0, 1], [195, 169]),
        (" ab", [2, 5], [1, 4], [32, 256]),
        ("", [5, 5], [4, 4], [2]),
    ]
    table = run("encode 'regex:[a-z]+' 'ab, c'").stdout
    assert [line.split()[0] for line in table.splitlines()] == ["bytes", "0..2", "4..5"]


def test_convert_prints_the_options_that_load_its_output(run):
    options = run("convert t.json 'out put.TTKB'").stdout.splitlines()[-1]
    assert options == "  --pattern gpt2 --special-token '<s>=258'"
    assert run(f"encode 'out put.TTKB' 'abc<s>' --special {options}").stdout == "257 258\n"


@pytest.mark.parametrize(
    ("line", "stdin", "cause"),
    [
        ("encode t.json", b"a\xff", "not UTF-8"),
        ("decode t.json 999", None, "no token with the id 999"),
        ("decode t.json", b"1 2.5", "'2.5' is not an id"),
        ("convert wrapped.json a.tiktoken", None, "post-processor"),
        ("convert regex:a a.json", None, "no vocabulary"),
    ],
)
def test_what_cannot_be_done_is_status_2_with_the_cause(run, line, stdin, cause):
    result = run(line, stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in " ".join(result.stderr.split())
