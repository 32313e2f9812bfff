"""A folder is its main file with what its side files declare."""

import codecs
import json
from pathlib import Path

import pytest

from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats import inspect, load, save
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.offer import offer
from equivalence.proof import prove
from equivalence.reference import Reference
from tests.formats.builders import BYTE_LEVEL, added, document, put, rank_text, sequence, tokenizers_from

CONFIG = "tokenizer_config.json"
END = "<|endoftext|>"
# "abc" is 257, the end of text is 258, and the next free id is 259.
MAIN = document(entries=["ab", "abc", END], added_tokens=[added(END, 258)])
FILE = {"tokenizer.json": MAIN}
PAIR = {"vocab.json": MAIN["model"]["vocab"], "merges.txt": b"#version: 0.2\na b\nab c\n"}
WITH_BOS = {
    "tokenizer.json": MAIN
    | {"post_processor": {"type": "BertProcessing", "cls": [END, 258], "sep": [END, 258]}}
}


def config(tokenizer_class="GPT2Tokenizer", **settings):
    return {CONFIG: {"tokenizer_class": tokenizer_class, **settings}}


@pytest.fixture
def folder(tmp_path_factory):
    def make(files):
        path = tmp_path_factory.mktemp("folder")
        for name, content in files.items():
            put(path / name, content)
        return path

    return make


def ids(spec, text):
    return Reference(load(spec)).encode(text, True, True)


@pytest.mark.parametrize("main", [FILE, PAIR], ids=["tokenizer.json", "vocab.json"])
@pytest.mark.parametrize(
    ("side", "text", "expected", "note"),
    [
        (config(add_prefix_space=True), "abc", [32, 257], "switch the prefix space on"),
        (
            config(added_tokens_decoder={"260": added("<y>"), "259": added("<x>")}),
            "<y><x>",
            [260, 259],
            "'<x>'",
        ),
        (config(added_tokens_decoder={"900": added("<x>")}), "<x>", [259], "is 259, not 900"),
        (config(added_tokens_decoder={"258": added(END, lstrip=True)}), f" {END}", [258], "endoftext"),
        (config(mask_token="<x>", pad_token={"content": "<y>"}), "<x><y>", [260, 259], "'<y>', '<x>'"),
        (config(additional_special_tokens=["<x>"]), "<x>", [259], "'<x>'"),
        (config() | {"added_tokens.json": {"<x>": 259}}, "<x>", [259], "'<x>'"),
        (config() | {"special_tokens_map.json": {"pad_token": "<x>"}}, "<x>", [259], "'<x>'"),
        (config(added_tokens_decoder={}) | {"added_tokens.json": {"<>": 259}}, "<>", [60, 62], "precedence"),
        (config("GPTNeoXTokenizerFast", add_bos_token=True), "abc", [258, 257], "[258] before"),
        (
            {"config.json": {"model_type": "gpt_neox"}, CONFIG: {"add_eos_token": True}},
            "abc",
            [257, 258],
            "[258] after",
        ),
    ],
)
def test_side_files_change_the_model_and_what_subjects_are_given(folder, main, side, text, expected, note):
    model = load(folder(main | side))
    assert Reference(model).encode(text, True, True) == expected
    assert note in " ".join(model.origin.notes)
    offered = Path(offer(model)["tokenizer_json"])
    assert tokenizers_from(offered.read_text()).encode(text).ids == expected


def test_two_folders_with_one_main_file_are_offered_different_files(folder):
    for token in ("<x>", "<y>"):
        offered = offer(load(folder(FILE | config(pad_token=token))))
        assert ids(offered["tokenizer_json"], token) == [259]
        assert offered["tiktoken"]["special_tokens"] == {END: 258, token: 259}


def test_naming_the_file_means_that_file_alone(folder):
    assert ids(folder(FILE | config(add_prefix_space=True)) / "tokenizer.json", "abc") == [257]


def test_side_files_that_change_nothing_leave_the_users_own_file(folder):
    side = config(add_prefix_space=False, eos_token=END, added_tokens_decoder={"258": added(END)})
    path = folder(FILE | PAIR | side)
    model = load(path)
    assert model.origin.notes == ()
    assert offer(model)["tokenizer_json"] == str(path / "tokenizer.json")
    # The hash that the first release stored in its reports for this folder.
    assert fingerprint(model) == "4b95388679ff2d46bdec8b2ea1e517e0bc369d4e0c571365fec85f3e72e40fc1"


@pytest.mark.parametrize(
    ("files", "expected", "note"),
    [
        (FILE | config(add_bos_token=True), [257], "contradicts the template"),
        (WITH_BOS | config("GPTNeoXTokenizer", add_bos_token=False), [257, 258], "transformers 5 ignores"),
        (
            {"tokenizer.json": MAIN | {"pre_tokenizer": sequence(BYTE_LEVEL)}}
            | config(add_prefix_space=True),
            [257],
            "add_prefix_space in tokenizer_config.json is not applied",
        ),
        (FILE | config(split_special_tokens=True), [257], "split_special_tokens"),
        (FILE | PAIR | {"merges.txt": b"a b\n"}, [257], "merges.txt may hold another tokenizer"),
        (FILE | PAIR | {"vocab.json": b"{"}, [257], "vocab.json may hold another tokenizer"),
        (FILE | {"a.tiktoken": rank_text()}, [257], "a.tiktoken may hold another tokenizer"),
    ],
)
def test_a_note_names_what_loaders_may_read_otherwise(folder, files, expected, note):
    path = folder(files)
    assert ids(path, "abc") == expected
    assert note in " ".join(load(path).origin.notes)


@pytest.mark.parametrize("legacy_form", [False, True])
@pytest.mark.parametrize("has", [False, True])
@pytest.mark.parametrize("wanted", [False, True])
def test_a_llama_folder_sets_its_space_marker(folder, legacy_form, has, wanted):
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}
    prepend = [{"type": "Prepend", "prepend": "\u2581"}] * has
    metaspace = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first" if has else "never"}
    main = {
        "model": {"type": "BPE", "vocab": {"\u2581": 0, "a": 1}, "merges": []},
        "normalizer": {"type": "Sequence", "normalizers": [*prepend, replace]} if legacy_form else None,
        "pre_tokenizer": None if legacy_form else metaspace,
    }
    path = folder({"tokenizer.json": main} | config("LlamaTokenizer", add_prefix_space=wanted))
    assert ids(path, "a a") == [0] * wanted + [1, 0, 1]


def test_a_pair_gets_its_pipeline_from_a_known_class_only(folder):
    assert ids(folder(PAIR | {"config.json": {"model_type": "roberta"}}), "abc") == [259, 257, 260]
    assert ids(folder(PAIR | config("Qwen2Tokenizer")), "e\u0301") == [0xC3, 0xA9]
    unknown = folder(PAIR | config("OtherTokenizer", add_prefix_space=True))
    with pytest.raises(ModelError, match="--pattern"):
        load(unknown)
    assert Reference(load(unknown, pattern="gpt2")).encode("abc") == [32, 257]


def test_side_files_read_as_people_and_python_save_them(folder):
    text = json.dumps(
        {"add_prefix_space": True, "pad_token": "NaN", "model_max_length": float("inf")}, indent=1
    )
    path = folder(FILE | {CONFIG.upper(): codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()})
    assert ids(path, "abcNaN") == [32, 257, 259]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (CONFIG, b'{\n"a": ', "line 2"),
        (CONFIG, b"", "empty"),
        (CONFIG, [], "expected a JSON object"),
        (CONFIG, {"add_prefix_space": "false"}, "add_prefix_space: Expected `bool`"),
        (CONFIG, {"tokenizer_class": 1}, "tokenizer_class"),
        (CONFIG, {"added_tokens_decoder": []}, "added_tokens_decoder"),
        (CONFIG, {"added_tokens_decoder": {"x": added("<x>")}}, "expected an id"),
        (CONFIG, {"added_tokens_decoder": {"1": {}}}, "'content' is missing"),
        (CONFIG, {"bos_token": 1}, "bos_token"),
        (CONFIG, {"fast_tokenizer_files": ["tokenizer.4.0.0.json"]}, "Give the path"),
        ("special_tokens_map.json", {"additional_special_tokens": "<x>"}, "additional_special_tokens"),
        ("added_tokens.json", {"<x>": "1"}, "Expected `int`"),
        ("config.json", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_damaged_side_file_is_an_error_that_names_it(folder, name, content, message):
    path = folder(FILE | {name: content})
    for read in (load, inspect):
        with pytest.raises(ModelError, match=f"{name}.*{message}"):
            read(path)


def test_adding_a_bos_that_is_not_defined_is_an_error(folder):
    with pytest.raises(ModelError, match="bos_token around each text, and define no such token"):
        load(folder(FILE | {CONFIG: {"add_bos_token": True}}))


def test_a_defect_of_the_main_file_is_listed_once(folder):
    damaged = {"tokenizer.json": document(merges=["a b", "x yz"], entries=["ab"])}
    model, defects = inspect(folder(damaged | config(add_prefix_space=True)))
    assert len(defects) == 1
    assert Reference(model).encode("ab") == [32, 256]


def test_converting_a_folder_keeps_its_side_files_or_is_refused(folder, tmp_path):
    model = load(folder(FILE | config(add_prefix_space=True, pad_token="<x>")))
    save(model, tmp_path / "out.json")
    assert ids(tmp_path / "out.json", "abc<x>") == [32, 257, 259]
    with pytest.raises(InexpressibleError):
        save(model, tmp_path / "out.tiktoken")


NEOX_BOS = config("GPTNeoXTokenizer", add_bos_token=True, add_eos_token=True)
CODE = FILE | config(auto_map={"AutoTokenizer": ["mine.Mine", None]})


@pytest.mark.parametrize(
    ("a", "b", "named"),
    [
        (FILE | config(), FILE | config("PreTrainedTokenizerFast"), "tokenizer_class"),
        (FILE, FILE | config(), "tokenizer_class"),
        (FILE | config(legacy=True), FILE | config(legacy=False), "legacy"),
        (FILE | config(), FILE | config(legacy=False), "legacy"),
        (FILE | {"config.json": {"model_type": "phi3"}}, FILE | {"config.json": {}}, "model_type"),
        (FILE | config(), FILE | config(a_new_setting=0), "a_new_setting"),
        (FILE | config(), FILE | config(add_bos_token=True), "add_bos_token"),
        (FILE | config("Other", cls_token=END), FILE | config("Other", sep_token=END), "cls_token"),
        (FILE | NEOX_BOS, WITH_BOS | NEOX_BOS, "own template"),
        (FILE | config(None), FILE | config(None, added_tokens_decoder={}), "omits"),
        (FILE | PAIR, FILE | PAIR | {"merges.txt": b"a b\n"}, "merges.txt"),
        (FILE | {"tokenizer.model": b"1"}, FILE | {"tokenizer.model": b"2"}, "tokenizer.model"),
        (CODE | {"mine.py": b"1"}, CODE | {"mine.py": b"2"}, "mine.py"),
    ],
)
def test_folders_that_a_loader_may_tell_apart_are_undecided(folder, a, b, named):
    first, second = folder(a), folder(b)
    proof = prove(first, second)
    assert (proof.pieces, proof.ids, proof.ordinary_ids, proof.exit_status) == (*["undecided"] * 3, 3)
    assert named in proof.ids_reason
    assert named in " ".join(proof.changes)
    assert prove(second, second).ids == "equal"


def test_folders_of_rank_files_are_undecided_if_their_side_files_differ(folder):
    a, b = (folder({"a.tiktoken": rank_text(), "added_tokens.json": {text: 256}}) for text in ("<x>", "<y>"))
    assert prove(a, b, pattern="gpt2").ids == "undecided"


def test_folders_that_declare_other_tokens_differ(folder):
    proof = prove(folder(FILE | config()), folder(FILE | config("Other", add_prefix_space=True)))
    assert (proof.ids, proof.exit_status) == ("differ", 1)


@pytest.mark.parametrize(
    "other",
    [
        FILE | config(model_max_length=8, chat_template="x", pad_token=END, legacy=None),
        FILE | config(add_prefix_space=False, add_bos_token=False, split_special_tokens=False),
        FILE | config() | {"config.json": {"n_layer": 2}},
        FILE | PAIR | config(),
        PAIR | config(),
    ],
)
def test_what_cannot_change_ids_leaves_folders_equal(folder, other):
    assert prove(folder(FILE | config()), folder(other)).ids == "equal"


def test_a_folder_equals_a_file_that_declares_the_same(folder):
    path = folder(FILE | config())
    assert prove(path, path / "tokenizer.json").ids == "equal"


def test_a_pair_beside_a_unigram_file_is_another_tokenizer(folder):
    unigram = {"model": {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], ["a", -1.0]]}}
    notes = load(folder({"tokenizer.json": unigram} | PAIR)).origin.notes
    assert "vocab.json may hold another tokenizer" in " ".join(notes)
