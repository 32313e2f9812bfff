"""`tekken.json`, Mistral's format. It means what mistral-common does with it.

That is tiktoken's encoding, with two changes. Only the first ranks are used, as many as `default_vocab_size` leaves
room for. And `default_num_special_tokens` is added to every rank: the ids below belong to special tokens, whose text
is never recognised.
"""

import re
from dataclasses import replace
from typing import Annotated

import msgspec

from equivalence.errors import InexpressibleError, PatternError
from equivalence.formats.encodings import rank_model
from equivalence.formats.merge_modes import as_ranks
from equivalence.formats.source import MAX_ENTRIES, MAX_TOKEN_BYTES, Source, Supplement, quoted
from equivalence.formats.supplements import supplement_of
from equivalence.model import Model, Pattern
from equivalence.model.alphabet import BYTES
from equivalence.patterns import parse

# The special tokens of a file that lists none, which versions up to v7 may do.
BUILT_IN_NAMES = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]", "[IMG_END]"),
    *("[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[TOOL_CONTENT]"),
)
_LAST_VERSION_WITH_BUILT_IN_NAMES = 7
_OWN_FIELDS = re.compile(rb'"token_bytes"\s*:\s*"|"is_control"\s*:\s*[tf]|"default_num_special_tokens"\s*:')

_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_ENTRIES)]


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: _Count
    default_num_special_tokens: _Count
    version: Annotated[str, msgspec.Meta(pattern=r"^v[0-9]{1,4}\Z")]


class _Entry(msgspec.Struct, gc=False):
    rank: int
    token_bytes: bytes
    token_str: str | None = None


class _Special(msgspec.Struct):
    rank: int
    token_str: str
    is_control: bool = True


class _File(msgspec.Struct):
    config: _Config
    vocab: list[_Entry]
    special_tokens: list[_Special] | None = None


def is_tekken(source: Source) -> bool:
    """Whether the file starts with fields that only this format has."""
    return source.start.lstrip().startswith(b"{") and bool(_OWN_FIELDS.search(source.start))


def read(source: Source, _: Supplement | None = None) -> Model:
    """The model in the file. It has no added tokens, and puts no tokens around a text."""
    try:
        file = msgspec.convert(source.json(), _File)
    except msgspec.ValidationError as error:
        raise source.error(f"it is not a whole tekken.json: {str(error)[:200]}") from None
    pattern = Pattern(file.config.pattern)
    try:
        parse(pattern)
    except PatternError as error:
        raise PatternError(str(source.error(str(error), "config.pattern"))) from None
    ids = _ids(source, file)
    used = file.config.default_vocab_size - file.config.default_num_special_tokens
    note = f"Only the first {used:,} of the file's {len(file.vocab):,} ranks are used."
    origin = source.origin("tekken", (note,) if used < len(file.vocab) else ())
    model = rank_model(source.name, ids, pattern, {}, origin)
    return replace(model, control_tokens=tuple(enumerate(_special_names(source, file))))


def _ids(source: Source, file: _File) -> dict[bytes, int]:
    """The id of each entry that is used."""
    shift = file.config.default_num_special_tokens
    used = file.config.default_vocab_size - shift
    if not 0 < used <= len(file.vocab):
        cause = f"it leaves room for {used:,} ranks, and the file has {len(file.vocab):,}"
        raise source.error(cause, "config.default_vocab_size")
    ids: dict[bytes, int] = {}
    for rank, entry in enumerate(file.vocab[:used]):
        token = entry.token_bytes
        if entry.rank != rank:
            raise source.error(f"its rank is {entry.rank}; ranks must count up from 0", f"vocab[{rank}]")
        if rank < 256 and token != bytes([rank]):
            raise source.error(
                f"it is {quoted(token)}; the first 256 must be the bytes in order", f"vocab[{rank}]"
            )
        if not 0 < len(token) <= MAX_TOKEN_BYTES:
            raise source.error(f"it must have from 1 to {MAX_TOKEN_BYTES:,} bytes", f"vocab[{rank}]")
        if (first := ids.setdefault(token, rank + shift) - shift) != rank:
            source.defect("duplicate-entry", f"vocab[{rank}]", f"{quoted(token)} has rank {first} too", token)
    return ids


def _special_names(source: Source, file: _File) -> list[str]:
    """The name of each id below the ranks. A listed token's id is its place in the list."""
    count, version = file.config.default_num_special_tokens, file.config.version
    if file.special_tokens is not None:
        names = [token.token_str for token in file.special_tokens]
    elif int(version[1:]) <= _LAST_VERSION_WITH_BUILT_IN_NAMES:
        names = list(BUILT_IN_NAMES)
    else:
        raise source.error(f"a file of version {version} must list its 'special_tokens'")
    if len(names) > count:
        raise source.error(
            f"it is {count}, for {len(names)} special tokens", "config.default_num_special_tokens"
        )
    names += (f"<SPECIAL_{token_id}>" for token_id in range(len(names), count))
    if len(set(names)) < count:
        raise source.error("two of them have the same text", "special_tokens")
    return names


def write(model: Model) -> bytes:
    """The model as a file. Raises InexpressibleError unless mistral-common would give the same ids."""
    pattern = supplement_of(model).pattern
    if model.added_tokens:
        raise InexpressibleError(
            "the model recognises special tokens in a text, and mistral-common never does"
        )
    ids, names = as_ranks(model), dict(model.control_tokens)
    tokens, shift = sorted(ids, key=ids.__getitem__), len(names)
    if pattern is None or [*names, *sorted(ids.values())] != list(range(shift + len(ids))):
        raise InexpressibleError("the ids do not count up from 0 with the special tokens first")
    if tokens[:256] != BYTES:
        raise InexpressibleError("the first 256 ranks are not the bytes in order")
    config = _Config(pattern.source, shift + len(tokens), shift, "v7")
    file = {
        "config": msgspec.structs.asdict(config) | {"num_vocab_tokens": len(tokens)},
        "vocab": [_Entry(rank, token) for rank, token in enumerate(tokens)],
        "special_tokens": [_Special(*token) for token in names.items()],
    }
    return msgspec.json.encode(file) + b"\n"
