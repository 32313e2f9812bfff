"""BERT's `vocab.txt`: a WordPiece vocabulary with one entry on each line, whose number from 0 is its id.

The file holds nothing else. The rest is as in transformers' BertTokenizer, with a folder's settings if it has any.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from equivalence.core.sequences import is_utf8
from equivalence.errors import InexpressibleError, ModelError
from equivalence.formats.source import MAX_TOKEN_BYTES, Source, Supplement, quoted
from equivalence.model import AddedToken, Model, WordPiece, decoders, normalizers, pre_tokenizers
from equivalence.model.algorithm import same_algorithm

_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_CAPITALIZED_WORD = re.compile(rb"[A-Z][A-Za-z]*")
# What is noted about a file that is read alone, by whether it is taken to be cased.
_ALONE = {
    False: "A vocab.txt holds no settings. It has no word with a capital, so text is lowercased.",
    True: "A vocab.txt holds no settings. It has words with capitals, so text is not lowercased.",
}


def read(source: Source, _: Supplement | None = None) -> Model:
    """The model that BertTokenizer makes of this file alone, with `do_lower_case` as its entries suggest."""
    vocabulary, notes = _vocabulary(source)
    ids = {text: vocabulary[text.encode()] for text in _SPECIAL_TOKENS if text.encode() in vocabulary}
    cased = any(map(_CAPITALIZED_WORD.fullmatch, vocabulary))
    wraps = "[CLS]" in ids and "[SEP]" in ids
    return Model(
        source.name,
        WordPiece(vocabulary),
        (pre_tokenizers.Bert(),),
        (normalizers.Bert(strip_accents=not cased, lowercase=not cased),),
        tuple(AddedToken(text, token_id) for text, token_id in ids.items()),
        (ids["[CLS]"],) if wraps else (),
        (ids["[SEP]"],) if wraps else (),
        (decoders.WordPiece(),),
        origin=source.origin("vocab.txt", (_ALONE[cased], *notes)),
    )


def write(model: Model) -> bytes:
    """The model as a file. Raises InexpressibleError unless all else is as `read` makes it."""
    written = as_read_back(model)
    same_steps = model == replace(written, name=model.name, algorithm=model.algorithm, origin=model.origin)
    if not (same_steps and same_algorithm(written.algorithm, model.algorithm)):
        raise InexpressibleError(
            "a vocab.txt holds only entries, and the rest of the model is not BERT's default"
        )
    return _lines(model)


def as_read_back(model: Model) -> Model:
    """The model that a vocab.txt of this one's entries and added tokens would be read as."""
    try:
        return read(Source("the file", _lines(model)))
    except ModelError as error:
        raise InexpressibleError(f"loaders would refuse {error}") from None


def _lines(model: Model) -> bytes:
    if not isinstance(model.algorithm, WordPiece):
        raise InexpressibleError("a vocab.txt holds only WordPiece")
    tokens = {token.id: token.content.encode() for token in model.added_tokens} | dict(model.tokens)
    if max(tokens, default=0) >= len(tokens):
        raise InexpressibleError("a vocab.txt allows no gap between ids")
    return b"".join(token + b"\n" for _, token in sorted(tokens.items()))


def with_settings(model: Model, settings: Mapping[str, Any], unknown_token: str) -> Model:
    """The model of a vocab.txt under the settings of a tokenizer_config.json. The caller adds the special tokens."""
    lowercase, strip_accents = bool(settings.get("do_lower_case", True)), settings.get("strip_accents")
    normalizer = normalizers.Bert(
        pad_chinese=bool(settings.get("tokenize_chinese_chars", True)),
        strip_accents=lowercase if strip_accents is None else bool(strip_accents),
        lowercase=lowercase,
    )
    notes = [note for note in model.origin.notes if note not in _ALONE.values()]
    if "do_lower_case" not in settings:
        notes.append("No side file sets do_lower_case, so text is lowercased.")
    if settings.get("never_split") or settings.get("do_basic_tokenize") is False:
        notes.append("never_split and do_basic_tokenize are not applied. Only slow tokenizers read them.")
    return replace(
        model,
        algorithm=WordPiece(model.vocabulary, unknown_token.encode()),
        normalizers=(normalizer,),
        added_tokens=(),
        prefix_ids=(),
        suffix_ids=(),
        origin=replace(model.origin, notes=tuple(notes)),
    )


def _vocabulary(source: Source) -> tuple[dict[bytes, int], list[str]]:
    """The id of each entry, and a note if some ids have none. Of two equal lines, the later one counts."""
    lines = source.lines()
    while lines and not lines[-1].strip():
        lines.pop()
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_TOKEN_BYTES:
            raise source.error(f"it is over the limit of {MAX_TOKEN_BYTES:,} bytes", f"line {number}")
        if not is_utf8(line):
            raise source.error(f"{quoted(line)} is not UTF-8. Save the file as UTF-8", f"line {number}")
    # Loaders differ here: tokenizers removes the spaces at the end of a line, and transformers keeps them.
    if padded := next((n for n, line in enumerate(lines, 1) if line.strip() and line != line.rstrip()), None):
        raise source.error(
            "it ends in white space, which only some loaders remove. Remove it", f"line {padded}"
        )
    if all(len(line.split()) > 1 for line in lines):
        raise source.error("each line has several fields, so it is not a WordPiece vocabulary")
    vocabulary = {line: token_id for token_id, line in enumerate(lines)}
    wasted = [n for n, line in enumerate(lines, 1) if not line.strip() or vocabulary[line] != n - 1]
    return vocabulary, [
        f"Line {n} is blank or repeated. It still takes an id, as in transformers." for n in wasted[:1]
    ]
