"""`convert` between algorithms' forms: exact, or refused with a text that would change."""

import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from equivalence import formats
from equivalence.cli import main
from equivalence.commands.convert import convert
from equivalence.errors import InexpressibleError
from equivalence.model import AddedToken, EntryType, Model, decoders
from equivalence.model.normalizers import Bert, SentencePiece
from equivalence.model.pre_tokenizers import Behavior
from equivalence.proof import prove
from tests.proof.small_models import MARKER, listed, model, retyped, scored, unigram

SCORES = dict.fromkeys("abc" + MARKER, -9.0) | {"bc": -1.0, "ab": -2.0, "abc": -3.0}
RUNS = {MARKER * length: -5.0 for length in (2, 3, 4)}


def pieces(algorithm, prefix=True, trims=False):
    step = SentencePiece(b"", prefix, trims, user_defined=tuple(algorithm.texts_of(EntryType.USER_DEFINED)))
    return Model(
        "pieces", algorithm, (), (step,), decoders=(decoders.SentencePiece(" \u2047 ", prefix, trims),)
    )


def converted(source, path):
    path.write_bytes(convert(source, path).files[path])
    return formats.load(path)


@pytest.mark.parametrize(
    "source",
    [
        pieces(scored(SCORES | RUNS, byte_fallback=True)),
        pieces(scored(SCORES), trims=True),
        pieces(retyped(scored(SCORES), "ab", EntryType.USER_DEFINED), prefix=False),
    ],
)
def test_scores_become_a_merge_list_and_scores_again(source, tmp_path):
    as_json = converted(source, tmp_path / "tokenizer.json")
    back = converted(as_json, tmp_path / "tokenizer.model")
    assert (prove(source, as_json).ids, prove(source, back).ids) == ("equal", "equal")


def test_a_vocab_txt_and_a_tekken_file_come_back_from_their_tokenizer_json(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/vocab.txt").write_bytes(b"[UNK]\n[CLS]\n[SEP]\na\n##b\n")
    words = converted(formats.load(tmp_path / "in/vocab.txt"), tmp_path / "words.json")
    converted(words, tmp_path / "vocab.txt")
    assert (tmp_path / "vocab.txt").read_bytes() == (tmp_path / "in/vocab.txt").read_bytes()
    with pytest.raises(InexpressibleError, match="the ids of 'A' from"):
        convert(replace(words, normalizers=(Bert(lowercase=False),)), tmp_path / "vocab.txt")
    ranks = model(listed("a b"), r"\S+|\s", Behavior.REMOVED)
    shifted = replace(
        ranks.algorithm, vocabulary={b"<s>": 0} | {t: i + 1 for t, i in ranks.vocabulary.items()}
    )
    tekken = converted(replace(ranks, algorithm=shifted), tmp_path / "tekken.json")
    assert (tekken.control_tokens, tekken.vocabulary[b"ab"]) == (((0, "<s>"),), 257)


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (
            pieces(scored(SCORES | {"bc": -2.0, "ca": -2.0})),
            "a.json",
            "would change the ids of '(abc|bca|cab)'",
        ),
        (pieces(retyped(scored(SCORES), "bc", EntryType.UNUSED)), "a.json", "would change the ids of 'bc'"),
        (
            pieces(unigram(SCORES | {"<": -9.0, ">": -9.0, "n": -9.0})),
            "a.json",
            "would change the ids of '<unk>'",
        ),
        (
            replace(pieces(scored(SCORES)), added_tokens=(AddedToken("<unk>", 0),)),
            "a.model",
            "'<unk>' with special tokens recognised from",
        ),
        (
            model(listed("b c", "a b"), "(?s).+", Behavior.REMOVED),
            "a.tiktoken",
            "would change the ids of 'abc'",
        ),
    ],
)
def test_a_conversion_that_is_not_exact_gives_a_text_that_would_change(source, name, message, tmp_path):
    with pytest.raises(InexpressibleError) as refusal:
        convert(source, tmp_path / name)
    assert re.search(message, str(refusal.value))


def test_the_command_says_when_only_decoding_changes(tmp_path):
    formats.save(pieces(scored(SCORES)), tmp_path / "a.model")
    result = CliRunner().invoke(main, ["convert", str(tmp_path / "a.model"), str(tmp_path / "a.json")])
    assert (result.exit_code, "the ids [0] now decode to '<unk>'" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    ("source", "name", "lost"),
    [("qwen2", "a.gguf", "NFC is gone"), ("t5-style", "a.json", "Rounding of sums")],
)
def test_a_loss_is_written_only_on_request_and_is_stated(source, name, lost, tmp_path):
    command = ["convert", f"embedded:{source}", str(tmp_path / name)]
    assert (CliRunner().invoke(main, command).exit_code, (tmp_path / name).exists()) == (2, False)
    result = CliRunner().invoke(main, [*command, "--lossy"])
    assert (result.exit_code, "not the same tokenizer" in result.stdout, lost in result.stdout) == (
        0,
        True,
        True,
    )
    assert prove(f"embedded:{source}", tmp_path / name).ids == "differ"
