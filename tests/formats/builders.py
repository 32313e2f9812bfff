"""Small models and files, and the real engines loaded from them."""

import base64
import json
from pathlib import Path

import tiktoken
from tokenizers import Tokenizer

from equivalence.formats import tokenizer_json
from equivalence.model.alphabet import to_stand_ins

BYTES = [bytes([byte]) for byte in range(256)]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
BYTES_ONLY = BYTE_LEVEL | {"use_regex": False}


def ranks(*tokens):
    return {token: rank for rank, token in enumerate([*BYTES, *tokens])}


def rank_text(*tokens):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks(*tokens).items())


def added(content, token_id=0, **flags):
    defaults = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": token_id, "content": content, "special": True, **defaults, **flags}


def sequence(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def split(regex, behavior="Isolated", invert=False):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior, "invert": invert}


def document(merges=("a b", "ab c"), entries=None, model=(), **parts):
    """A byte-level tokenizer.json. After the bytes come `entries`, or else the merges' results."""
    entries = [merge.replace(" ", "") for merge in merges] if entries is None else entries
    texts = dict.fromkeys([*map(to_stand_ins, BYTES), *entries])
    vocab = {text: token_id for token_id, text in enumerate(texts)}
    bpe = {"type": "BPE", "vocab": vocab, "merges": list(merges), **dict(model)}
    return {"version": "1.0", "pre_tokenizer": BYTE_LEVEL, **parts, "model": bpe}


def read(fields):
    return tokenizer_json.read(json.dumps(fields).encode(), "tokenizer.json")


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def tokenizers_from(text):
    return Tokenizer.from_str(text).compile()


def tiktoken_from(form):
    lines = map(bytes.split, Path(form["path"]).read_bytes().splitlines())
    table = {base64.b64decode(token): int(rank) for token, rank in lines}
    return tiktoken.Encoding(
        "offered", pat_str=form["pattern"], mergeable_ranks=table, special_tokens=form["special_tokens"]
    )
