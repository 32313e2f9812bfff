"""Rules about the entries of WordPiece and WordLevel models."""

from collections.abc import Iterator
from typing import cast

from equivalence.formats.source import quoted
from equivalence.model import WordLevel, WordPiece
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.lint.unreachable import hidden_entry
from equivalence.proof.search import UNKNOWN_TEXTS
from equivalence.proof.splits import Containment


@rule("no-unknown", WordPiece, WordLevel)
def _no_unknown(inspected: Inspected) -> Iterator[Defect]:
    """The unknown token is not an entry, so tokenizers fails on any word that the vocabulary lacks. Add the entry."""
    words = cast(WordPiece | WordLevel, inspected.model.algorithm)
    if words.unknown_id is None:
        example = inspected.example(UNKNOWN_TEXTS, inspected.reference.split)
        yield Defect(
            Level.ERROR, f"{quoted(words.unknown_token)} is missing", words.unknown_token, example=example
        )


@rule("unreachable", WordPiece, WordLevel)
def _unreachable(inspected: Inspected) -> Iterator[Defect]:
    """No piece holds this entry's text, so no text gives its id. If some should, make the entry an added token."""
    words = cast(WordPiece | WordLevel, inspected.model.algorithm)
    prefix, limit = inspected.model.continuing_prefix, getattr(words, "max_characters", None)
    whole = Containment.WHOLE if isinstance(words, WordLevel) else Containment.ANYWHERE
    for entry, token_id in words.vocabulary.items():
        if token_id in inspected.reserved_ids or token_id == words.unknown_id:
            continue
        content = entry.removeprefix(prefix) or entry
        if limit is not None and len(content) > limit and len(content.decode()) > limit:
            message = f"{quoted(entry)} (id {token_id}) is longer than the limit of {limit:,} characters"
            yield Defect(Level.ERROR, message, entry, token_id, content.decode())
        elif defect := hidden_entry(inspected, entry, token_id, content, whole):
            yield defect


@rule("missing-continuation", WordPiece)
def _missing_continuation(inspected: Inspected) -> Iterator[Defect]:
    """This character can start a word but not continue one, so a word that has it later may be wholly unknown. Add
    the entry.
    """
    words = cast(WordPiece, inspected.model.algorithm)
    for entry in words.vocabulary:
        text, missing = entry.decode(), words.continuing_prefix + entry
        if len(text) == 1 and missing not in words.vocabulary:
            unknown = [] if words.unknown_id is None else [words.unknown_id]
            if (
                inspected.reference.split(text * 2) == [text * 2]
                and inspected.reference.encode(text * 2) == unknown
            ):
                yield Defect(Level.WARNING, f"{quoted(missing)} is missing", missing, example=text * 2)
