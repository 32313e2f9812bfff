"""A folder's meaning, against transformers 4 and 5. This needs PyPI and the Hugging Face Hub.

Each case says which releases give our ids. The other release must give different ones, or fail to load.
"""

import json
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from equivalence.formats import load
from equivalence.formats.tokenizer_classes import CLASSES, MODEL_TYPES
from equivalence.model.alphabet import STAND_INS
from equivalence.reference import Reference

V4, V5 = BOTH = ("4.57.6", "5.27.1")
TEXTS = [
    *("", "abc", " abc  abc", "1212 e\u0301"),
    *("abc <|endoftext|> abc<s>abc </s> <unk><pad> <mask> abc", "a <x> b<y> <z>abc<|notimestamps|>"),
]
HUB = {
    "openai-community/gpt2": BOTH,
    "FacebookAI/roberta-base": BOTH,
    "openai/whisper-tiny": BOTH,
    "HuggingFaceTB/SmolLM2-135M-Instruct": (V4,),  # 5 drops the Digits step.
}
HUB_TEXTS = [*TEXTS, "Hello, world!\n\n1 <|im_start|>user <|0.02|> <|en|>"]


def token(content, **flags):
    off = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"content": content, "special": True, **off, **flags}


def vocabulary(*entries):
    return {entry: i for i, entry in enumerate(dict.fromkeys(entries))}


MERGES = ["a b", "ab c", "\u0120 abc", "1 2"]
VOCAB = vocabulary(*STAND_INS, *(m.replace(" ", "") for m in MERGES), "<|endoftext|>", "<s>", "</s>")
PAIR = {"vocab.json": VOCAB, "merges.txt": "#version: 0.2\n" + "\n".join(MERGES) + "\n"}
END = {str(VOCAB["<|endoftext|>"]): token("<|endoftext|>")}
NEXT = len(VOCAB)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
SPACED = BYTE_LEVEL | {"add_prefix_space": True}
TEMPLATE = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 0}}],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [VOCAB["<s>"]], "tokens": ["<s>"]}},
}


def main_file(**parts):
    document = {
        "version": "1.0",
        "added_tokens": [{"id": int(i), **each} for i, each in END.items()],
        "pre_tokenizer": BYTE_LEVEL,
        "post_processor": BYTE_LEVEL,
        "decoder": BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": VOCAB, "merges": MERGES},
    }
    return {"tokenizer.json": document | parts}


def llama(scheme):
    vocab = vocabulary("<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *"\u2581abc")
    return main_file(
        added_tokens=[],
        pre_tokenizer={
            "type": "Metaspace",
            "replacement": "\u2581",
            "prepend_scheme": scheme,
            "split": False,
        },
        post_processor=None,
        decoder=None,
        model={"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": True},
    )


def config(tokenizer_class="GPT2Tokenizer", **settings):
    return {"tokenizer_config.json": {"tokenizer_class": tokenizer_class, **settings}}


MAIN, PLAIN = main_file(), "PreTrainedTokenizerFast"
TWO_MORE = END | {str(NEXT + 1): token("<y>", special=False), str(NEXT): token("<x>", lstrip=True)}
OLDER = {
    "added_tokens.json": {"<y>": NEXT + 1, "<x>": NEXT},
    "special_tokens_map.json": {"pad_token": token("<z>", lstrip=True), "mask_token": "<x>"},
}
WHISPER = END | {str(NEXT): token("<|startoftranscript|>"), str(NEXT + 1): token("<|notimestamps|>")}
CASES = {
    "nothing declared": (MAIN | config(), BOTH),
    "added tokens": (MAIN | config(added_tokens_decoder=TWO_MORE), BOTH),
    "added tokens, plain class": (MAIN | config(PLAIN, added_tokens_decoder=TWO_MORE), BOTH),
    "added tokens, pair": (PAIR | config(added_tokens_decoder=TWO_MORE), BOTH),
    "ids with a gap": (MAIN | config(added_tokens_decoder=END | {"900": token("<x>")}), BOTH),
    "other flags": (
        MAIN | config(PLAIN, added_tokens_decoder={i: t | {"lstrip": True} for i, t in END.items()}),
        BOTH,
    ),
    "named tokens": (
        MAIN | config(mask_token="<x>", pad_token="<y>", bos_token="<s>", additional_special_tokens=["<z>"]),
        BOTH,
    ),
    "named token with flags": (
        MAIN | config(pad_token={"__type": "AddedToken", **token("<x>", rstrip=True)}),
        BOTH,
    ),
    "extra tokens": (MAIN | config(extra_special_tokens={"image_token": "<x>"}), BOTH),
    "a model's own named token": (MAIN | config(image_token="<x>"), (V5,)),
    "the class's tokens": (main_file(added_tokens=[]) | config(), BOTH),
    "older files": (MAIN | config() | OLDER, BOTH),
    "older files, pair": (PAIR | config() | OLDER, BOTH),
    "older files superseded": (MAIN | config(added_tokens_decoder=END) | OLDER, BOTH),
    "older file with a taken id": (
        MAIN | config() | {"added_tokens.json": {"<x>": VOCAB["<|endoftext|>"]}},
        BOTH,
    ),
    "prefix space": (MAIN | config(add_prefix_space=True), BOTH),
    "prefix space, pair": (PAIR | config(add_prefix_space=True), BOTH),
    "prefix space off": (main_file(pre_tokenizer=SPACED) | config(add_prefix_space=False), BOTH),
    "prefix space off by default": (main_file(pre_tokenizer=SPACED) | config(), BOTH),
    "prefix space, plain class": (MAIN | config(PLAIN, add_prefix_space=True), (V4,)),
    "the file's prefix space, plain class": (main_file(pre_tokenizer=SPACED) | config(PLAIN), (V5,)),
    "prefix space in a sequence": (
        main_file(pre_tokenizer={"type": "Sequence", "pretokenizers": [BYTE_LEVEL]})
        | config(PLAIN, add_prefix_space=True),
        BOTH,
    ),
    # With this setting, 4 builds a Llama tokenizer from a tokenizer.model, which these folders lack.
    "space marker off": (llama("first") | config("LlamaTokenizer", add_prefix_space=False), (V5,)),
    "space marker on": (llama("never") | config("LlamaTokenizer", add_prefix_space=True), (V5,)),
    "space marker on, legacy": (
        llama("never") | config("LlamaTokenizer", add_prefix_space=True, legacy=True),
        (V5,),
    ),
    "bos, llama": (llama("first") | config("LlamaTokenizer", add_bos_token=True, add_eos_token=True), (V4,)),
    "bos off": (
        main_file(post_processor=TEMPLATE) | config("GPTNeoXTokenizer", add_bos_token=False),
        (V4,),
    ),
    "bos ignored": (MAIN | config(add_bos_token=True), BOTH),
    "bos ignored, plain class": (
        main_file(post_processor=TEMPLATE) | config(PLAIN, add_bos_token=False, bos_token="<s>"),
        BOTH,
    ),
    "bos, pair": (PAIR | config(add_bos_token=True, bos_token="</s>"), BOTH),
    "eos, pair": (PAIR | config(add_eos_token=True), (V5,)),
}
# A class's defaults. Only 4 makes RoBERTa's mask token take the spaces before it, and only 5 loads
# GPT-NeoX from vocab.json.
for name, known in CLASSES.items():
    if known.overrides_template:
        files = llama("first") | config(name, add_bos_token=True, bos_token="<s>")
        # 5 ignores the setting, but its CodeLlama class adds BOS by default.
        CASES[f"bos, {name}"] = (files, BOTH if name == "CodeLlamaTokenizer" else (V4,))
    if known.pattern:
        tokens = {"added_tokens_decoder": WHISPER} if name == "WhisperTokenizer" else {}
        releases = (V4,) if known.mask_strips else (V5,) if name == "GPTNeoXTokenizer" else BOTH
        CASES[name] = (PAIR | config(name, **tokens), releases)
        for model_type in (each for each, its_class in MODEL_TYPES.items() if its_class == name):
            files = {"config.json": {"model_type": model_type}, "tokenizer_config.json": tokens}
            CASES[model_type] = (PAIR | files, releases)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {name: tmp_path_factory.mktemp("folder") for name in CASES}
    for name, (files, _) in CASES.items():
        for file, content in files.items():
            text = content if isinstance(content, str) else json.dumps(content)
            (made[name] / file).write_text(text, encoding="utf-8")
    return made


@pytest.fixture(scope="module", params=BOTH)
def theirs(request, folders):
    """The release, and its ids for each case and repository."""
    jobs = [*((str(folder), TEXTS) for folder in folders.values()), *((name, HUB_TEXTS) for name in HUB)]
    script = Path(__file__).with_name("transformers_ids.py")
    command = [find_uv_bin(), "run", "--no-project", "--isolated", f"--with=transformers=={request.param}"]
    done = subprocess.run([*command, script], input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout.splitlines()[-1])
    return request.param, dict(zip([*folders, *HUB], results, strict=True))


def ours(spec, texts):
    reference = Reference(load(spec))
    return [[reference.encode(text, True, wrap) for wrap in (False, True)] for text in texts]


@pytest.mark.parametrize("name", CASES)
def test_a_folder_gives_the_ids_of_transformers(theirs, folders, name):
    release, ids = theirs
    if release in CASES[name][1]:
        assert ours(folders[name], TEXTS) == ids[name]
    else:
        assert ours(folders[name], TEXTS) != ids[name]


@pytest.mark.parametrize("name", HUB)
def test_a_repository_gives_the_ids_of_transformers(theirs, name):
    release, ids = theirs
    assert not isinstance(ids[name], str), ids[name]
    assert (ours(f"hf:{name}", HUB_TEXTS) == ids[name]) == (release in HUB[name])
