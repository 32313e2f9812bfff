"""Finds the pieces of engines that have no call to show them.

A second process loads a probe: the model with a special vocabulary, whose ids reveal where each piece ends.
The rest of the pipeline is left exactly as it is, so the engine splits text with the same code as for the
real model.
"""

import base64
import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from equivalence.core.answer import Failure, FailureKind
from equivalence.errors import PatternError
from equivalence.model import Bpe, Model
from equivalence.model.alphabet import from_stand_ins, to_stand_ins
from equivalence.reference import Reference
from equivalence.subjects import replies
from equivalence.subjects.refusals import Refusals, load_or_refuse, of_tokenizers
from equivalence.subjects.results import Identity, Unsupported
from equivalence.subjects.supervisor import Supervisor

Pieces = list[str] | Failure

LONGEST_TEXT = 100_000
_ROUNDS = 64
_BYTES = [bytes([byte]) for byte in range(256)]
# Marks the end of a piece. None of its suffixes is also a prefix, so a match cannot overlap the text beside it.
_MARK = "\U0010fffe\x02"


class Prober(ABC):
    """Finds an engine's pieces. A subclass builds the probe vocabulary and reads the pieces from its ids."""

    def __init__(
        self, model: Model, request: Mapping[str, Any], identity: Identity, supervisor: Supervisor
    ) -> None:
        self._model = model
        self._identity = identity
        self._request = request
        self._supervisor = supervisor
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def split(self, texts: Sequence[str]) -> list[Pieces] | Unsupported:
        """Returns each text's pieces or a `Failure`, or `Unsupported` if the engine cannot load the probe."""
        fit = [text for text in dict.fromkeys(texts) if len(text) <= LONGEST_TEXT]
        found = self._observe(fit)
        if isinstance(found, Unsupported):
            return found
        too_long = Failure(
            FailureKind.NOT_PROBED, f"a text of over {LONGEST_TEXT:,} characters is not probed"
        )
        return [found.get(text, too_long) for text in texts]

    def close(self) -> None:
        """Deletes the probe's file."""
        if self._folder:
            self._folder.cleanup()

    @abstractmethod
    def _observe(self, texts: list[str]) -> dict[str, Pieces] | Unsupported: ...

    def _store(self, content: bytes) -> str:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="equivalence-probe-")
        path = Path(self._folder.name, "probe")
        path.write_bytes(content)
        return str(path)

    def _load(self, refusals: Refusals | None = None, **form: object) -> Unsupported | None:
        request = {**self._request, "model": f"probe of {self._model.name}", **form}
        answer = load_or_refuse(self._supervisor, request, refusals)
        return (
            Unsupported(f"the probe is refused: {answer.reason}") if isinstance(answer, Unsupported) else None
        )

    def _encode(self, texts: list[str]) -> list[list[int] | Failure]:
        return self._supervisor.run({"op": "encode", "special": False}, texts, replies.IDS)


class RankProber(Prober):
    """Finds tiktoken's pieces by growing a vocabulary until every piece is a single token.

    Rank merging never leaves two neighbours in one piece if their concatenation is an entry. So once every
    adjacent pair of the output is an entry, each token is a whole piece. Pairs are added until that holds.
    The reference's pieces are the first guess, which saves rounds and cannot change the outcome.
    """

    def _observe(self, texts: list[str]) -> dict[str, Pieces] | Unsupported:
        entries = dict.fromkeys([*_BYTES, *self._guess(texts)])
        found: dict[str, Pieces] = {}
        for _ in range(_ROUNDS):
            if not texts:
                break
            tokens = list(entries)
            ranks = b"".join(
                b"%b %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens)
            )
            if refusal := self._load(probe={"path": self._store(ranks), "pattern": self._identity.pattern}):
                return refusal
            missing: list[bytes] = []
            for text, ids in zip(texts, self._encode(texts), strict=True):
                if isinstance(ids, Failure) or max(ids, default=0) >= len(tokens):
                    found[text] = _unreadable(ids)
                    continue
                pieces = [tokens[token_id] for token_id in ids]
                if pairs := [left + right for left, right in pairwise(pieces) if left + right not in entries]:
                    missing += pairs
                else:
                    found[text] = [_as_text(piece) for piece in pieces]
            entries.update(dict.fromkeys(missing))
            texts = [text for text in texts if text not in found]
        return found | dict.fromkeys(
            texts, Failure(FailureKind.NOT_PROBED, f"the probe found no pieces in {_ROUNDS} rounds")
        )

    def _guess(self, texts: list[str]) -> list[bytes]:
        reference, guess = Reference(self._model), []
        for text in texts:
            try:
                pieces = [piece for piece in reference.pieces(text) if isinstance(piece, bytes)]
            except PatternError:
                continue
            guess += pieces
            guess += [left + right for left, right in pairwise(pieces)]
        return guess


class SuffixProber(Prober):
    """Finds the pieces of tokenizers with a model that has no merges and marks each piece's end with a suffix."""

    def _observe(self, texts: list[str]) -> dict[str, Pieces] | Unsupported:
        spellings = self._spellings
        if isinstance(spellings, Unsupported):
            return spellings
        found: dict[str, Pieces] = {}
        for text, ids in zip(texts, self._encode(texts), strict=True):
            if _MARK in text:
                found[text] = Failure(FailureKind.NOT_PROBED, "the text contains the probe's end mark")
            elif isinstance(ids, Failure) or max(ids, default=0) >= len(spellings):
                found[text] = _unreadable(ids)
            else:
                pieces = b"".join([spellings[token_id] for token_id in ids]).split(_MARK.encode())
                found[text] = [self._piece(piece) for piece in pieces if piece]
        return found

    @cached_property
    def _definition(self) -> dict[str, Any]:
        """The tokenizer.json without its `model`, which is most of the file and is never parsed here."""
        content = Path(self._request["tokenizer_json"]).read_bytes()
        parts = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        return {key: json.loads(bytes(part)) for key, part in parts.items() if key != "model"}

    @cached_property
    def _byte_level(self) -> bool:
        return _has_byte_level(self._definition.get("pre_tokenizer"))

    @cached_property
    def _normalized_to_bytes(self) -> bool:
        normalized = _has_byte_level(self._definition.get("normalizer"))
        return normalized and self._model.byte_level and not self._byte_level

    @cached_property
    def _spellings(self) -> list[bytes] | Unsupported:
        """Loads the probe. Returns the bytes that each of its ids stands for, end marks included."""
        mark = _MARK.encode()
        if self._byte_level:
            entries = [to_stand_ins(byte) + suffix for suffix in ("", "</w>") for byte in _BYTES]
            spellings = _BYTES + [byte + mark for byte in _BYTES]
        else:
            entries, spellings = [f"<0x{byte:02X}>" for byte in range(256)], list(_BYTES)
        vocabulary = {entry: token_id for token_id, entry in enumerate(entries)}
        definition = self._definition
        added: dict[str, int] = {}
        for token in definition.get("added_tokens") or ():
            if token["content"] in vocabulary:
                return Unsupported(f"the added token {token['content']!r} is also an entry of the probe")
            if token["content"]:
                token["id"] = added.setdefault(token["content"], len(vocabulary) + len(added))
        definition.update(post_processor=None, truncation=None, padding=None)
        definition["model"] = {
            "type": "BPE",
            "vocab": vocabulary,
            "merges": [],
            "byte_fallback": not self._byte_level,
            "end_of_word_suffix": "</w>" if self._byte_level else _MARK,
        }
        refusal = self._load(of_tokenizers, tokenizer_json=self._store(json.dumps(definition).encode()))
        return refusal or spellings + [content.encode() + mark for content in added]

    def _piece(self, piece: bytes) -> str:
        if self._byte_level and not isinstance(self._model.algorithm, Bpe):
            # The other algorithms see ByteLevel's stand-ins as the text.
            return to_stand_ins(piece)
        text = _as_text(piece)
        return _as_text(from_stand_ins(text) or piece) if self._normalized_to_bytes else text


def _has_byte_level(step: dict[str, Any] | None) -> bool:
    if step is None:
        return False
    members = step.get("pretokenizers") or step.get("normalizers") or ()
    return step.get("type") == "ByteLevel" or any(map(_has_byte_level, members))


def _as_text(piece: bytes) -> str:
    return piece.decode(errors="surrogateescape")


def _unreadable(ids: list[int] | Failure) -> Failure:
    if isinstance(ids, Failure):
        return ids
    return Failure(FailureKind.MALFORMED, f"gave the id {max(ids)}, which the probe vocabulary does not have")
