"""Decoding: ids back to text. Special tokens are kept, and an id that names nothing is skipped.

A byte-level model joins its tokens' bytes and reads them as UTF-8, with one U+FFFD for each broken sequence,
whatever decoders it declares. Any other model, and any with `Quirk.DECLARED_DECODERS`, passes its tokens, as a list
of strings, through each decoder in turn, and joins what is left. With no decoder, spaces go between the tokens.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, assert_never

from equivalence.model import AddedToken, Bpe, EntryType, Model, Scored, decoders
from equivalence.model.alphabet import from_mixed_spelling, from_stand_ins
from equivalence.model.pre_tokenizers import PrependScheme
from equivalence.reference import sentencepiece
from equivalence.reference.added import searched_text
from equivalence.reference.normalize import replace

_BYTE_TOKEN = re.compile("<0x([0-9A-Fa-f]{2})>")
_CLEANUP = {
    **{f" {tight}": tight for tight in ".?!,"},
    " ' ": "'",
    " n't": "n't",
    " 'm": "'m",
    " do not": " don't",
    **{f" {tight}": tight for tight in ("'s", "'ve", "'re")},
}


class Token(NamedTuple):
    """What an id stands for. A byte-level model joins `content`; any other gives `spelling` to its decoders."""

    content: bytes | None
    spelling: str | None
    type: EntryType


class Decoder:
    """Turns a model's ids back into text."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._joins_bytes = model.decodes_bytes
        self._falls_back = isinstance(model.algorithm, Bpe | Scored) and model.algorithm.byte_fallback
        self._has_affixes = bool(model.continuing_prefix or model.end_of_word_suffix)

    def decode(self, ids: Iterable[int]) -> str:
        """The text of these ids."""
        model = self._model
        if self._joins_bytes:
            return b"".join(filter(None, map(self._bytes.get, ids))).decode(errors="replace")
        return (" " if model.decoders is None else "").join(self.through(model.decoders or (), ids))

    def through(self, steps: Iterable[decoders.Decoder], ids: Iterable[int]) -> list[str]:
        """The tokens of these ids, after each of `steps` has been applied to them."""
        known = [(token, token_id) for token_id in ids if (token := self._spelling(token_id)) is not None]
        tokens = [token for token, _ in known]
        for step in steps:
            if isinstance(step, decoders.SentencePiece):
                tokens = sentencepiece.decode(step, ((token, self._type(i)) for token, i in known))
            else:
                tokens = _apply(step, tokens, self._model)
        return tokens

    def token_bytes(self, token_id: int) -> bytes | None:
        """The text that an id stands for: an entry without its affixes, or the byte that `<0xHH>` names."""
        if token_id in self._added:
            return self._added[token_id].content.encode()
        if (token := self._bytes.get(token_id)) is None:
            return None
        if self._falls_back and (byte := _BYTE_TOKEN.fullmatch(token.decode("latin-1"))):
            return bytes.fromhex(byte[1])
        return self._model.without_affixes(token) if self._has_affixes else token

    def token(self, token_id: int) -> Token:
        """Everything that decoding uses of an id."""
        return Token(self._bytes.get(token_id), self._spelling(token_id), self._type(token_id))

    def _type(self, token_id: int) -> EntryType:
        """The type of an id's entry. An added token counts as normal, so that its text is kept."""
        algorithm = self._model.algorithm
        if isinstance(algorithm, Scored) and token_id in algorithm.tokens and token_id not in self._added:
            return algorithm.types[token_id]
        return EntryType.NORMAL

    def is_byte_token(self, token_id: int) -> bool:
        """Whether the token is written `<0xHH>`."""
        return bool(_BYTE_TOKEN.fullmatch(self._spelling(token_id) or ""))

    def _spelling(self, token_id: int) -> str | None:
        """The token as a tokenizer.json writes it, or the normalized text of a `normalized` added token."""
        if added := self._added.get(token_id):
            return searched_text(self._model, added)
        token = self._model.tokens.get(token_id)
        if token is None:
            return self._foreign.get(token_id, self._control.get(token_id))
        return self._model.spelling(token)

    @cached_property
    def _bytes(self) -> Mapping[int, bytes]:
        """The bytes of each id. If an entry and an added token share the id, the entry is taken."""
        others = {i: (self._spelling(i) or "").encode() for i in (*self._control, *self._added)}
        others |= {i: from_mixed_spelling(entry) for i, entry in self._foreign.items()}
        tokens = self._model.tokens
        return tokens if others.keys() <= tokens.keys() else {**others, **tokens}

    @cached_property
    def _added(self) -> dict[int, AddedToken]:
        return {token.id: token for token in self._model.added_tokens}

    @cached_property
    def _foreign(self) -> dict[int, str]:
        return {token_id: entry for entry, token_id in self._model.foreign_entries.items()}

    @cached_property
    def _control(self) -> dict[int, str]:
        return dict(self._model.control_tokens)


def _apply(step: decoders.Decoder, tokens: list[str], model: Model) -> list[str]:
    match step:
        case decoders.ByteLevel():
            # A token with any character that is no stand-in stays as it is written.
            content = b"".join(from_stand_ins(token) or token.encode() for token in tokens)
            return [content.decode(errors="replace")]
        case decoders.ByteFallback():
            return _join_byte_tokens(tokens)
        case decoders.Metaspace(marker, prepend):
            # Every marker of the first token is deleted, not only the one that was prepended.
            first = " " if prepend is PrependScheme.NEVER else ""
            return [token.replace(marker, " " if index else first) for index, token in enumerate(tokens)]
        case decoders.Suffix(suffix):
            return [
                token.replace(suffix, " " * (index < len(tokens))) for index, token in enumerate(tokens, 1)
            ]
        case decoders.WordPiece(prefix, cleanup):
            later = (
                token[len(prefix) :] if token.startswith(prefix) else f" {token}" for token in tokens[1:]
            )
            return [_cleaned(token) if cleanup else token for token in (*tokens[:1], *later)]
        case decoders.Replace(pattern, replacement):
            return [token and replace(token, pattern, replacement, model) for token in tokens]
        case decoders.Fuse():
            return ["".join(tokens)]
        case decoders.Strip():
            return [_stripped(token, step) for token in tokens]
        case decoders.Ctc(pad_token, word_delimiter, cleanup):
            tokens = [token.replace(pad_token, "") for token, _ in groupby(tokens)]
            if cleanup:
                tokens = [_cleaned(token).replace(word_delimiter, " ") for token in tokens]
            return list(filter(None, tokens))
        case decoders.SentencePiece():
            raise AssertionError("This step reads ids, so `Decoder.through` applies it.")
        case _:
            assert_never(step)


def _join_byte_tokens(tokens: list[str]) -> list[str]:
    """A run of `<0xHH>` tokens is one text. If it is not UTF-8, every byte of the run is a U+FFFD."""
    joined: list[str] = []
    for are_bytes, run in groupby(tokens, lambda token: bool(_BYTE_TOKEN.fullmatch(token))):
        if not are_bytes:
            joined += run
            continue
        content = bytes.fromhex("".join(token[3:5] for token in run))
        try:
            joined.append(content.decode())
        except UnicodeDecodeError:
            joined += "\ufffd" * len(content)
    return joined


def _stripped(token: str, step: decoders.Strip) -> str:
    """The token without up to `start` copies of the character at its start, and `stop` at its end."""
    token = token[min(step.start, len(token) - len(token.lstrip(step.content))) :]
    return token[: max(len(token) - step.stop, len(token.rstrip(step.content)))]


def _cleaned(token: str) -> str:
    """The token without the spaces before punctuation and English contractions."""
    for loose, tight in _CLEANUP.items():
        token = token.replace(loose, tight)
    return token
