"""Rules about added tokens."""

from collections.abc import Iterator
from functools import partial

from equivalence.formats.source import quoted
from equivalence.model import AddedToken, ByRank
from equivalence.model.alphabet import from_mixed_spelling
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.reference.added import Cutter, searched_text


@rule("special-collision")
def _collision(inspected: Inspected) -> Iterator[Defect]:
    """An added token has the id or the text of another token, so the two cannot be told apart."""
    model = inspected.model
    entries = {
        **{token_id: entry.encode() for entry, token_id in model.foreign_entries.items()},
        **model.tokens,
    }
    cutter = Cutter(model)
    by_id: dict[int, AddedToken] = {}
    for token in inspected.model.added_tokens:
        name, entry = quoted(token.content), entries.get(token.id)
        if entry not in (None, token.content.encode(), from_mixed_spelling(token.content)):
            message = f"{name} has the id of the entry {quoted(entry)}, {token.id}"
            yield _defect(inspected, Level.ERROR, message, token, token.id)
        if (first := by_id.setdefault(token.id, token)).content != token.content:
            message = f"{name} and {quoted(first.content)} are both id {token.id}"
            yield _defect(inspected, Level.WARNING, message, token, token.id)
        search = cutter.normalized if token.normalized else cutter.raw
        if (first := search.tokens.get(searched_text(model, token), token)).id != token.id:
            message = f"{name} matches the same text as {quoted(first.content)}, and is never produced"
            yield _defect(inspected, Level.ERROR, message, token, first.id)


@rule("special-prefix")
def _prefix(inspected: Inspected) -> Iterator[Defect]:
    """One special token starts with another. tokenizers matches the longer one, but tiktoken may match either."""
    by_content = {token.content: token for token in inspected.model.added_tokens}
    by_rank = isinstance(getattr(inspected.model.algorithm, "order", None), ByRank)
    lengths = sorted(set(map(len, by_content)))
    for content, token in by_content.items():
        for length in lengths[: lengths.index(len(content))]:
            if (shorter := by_content.get(content[:length])) and (shorter.special or token.special):
                level = Level.ERROR if by_rank else Level.WARNING
                message = f"{quoted(content)} starts with {quoted(shorter.content)}"
                yield _defect(inspected, level, message, token, token.id)


@rule("special-from-text")
def _from_text(inspected: Inspected) -> Iterator[Defect]:
    """Ordinary text gives this special token's id, even where special tokens are not recognised."""
    for token in inspected.model.added_tokens:
        own = token.special and inspected.model.tokens.get(token.id) == token.content.encode()
        if own and inspected.gives(token.id, token.content):
            message = f"{quoted(token.content)} is an ordinary entry too"
            yield Defect(Level.WARNING, message, token.content.encode(), token.id, token.content)


def _defect(inspected: Inspected, level: Level, message: str, token: AddedToken, given_id: int) -> Defect:
    """A defect of an added token. Its example is the token's text, if that gives `given_id`."""
    example = inspected.example([token.content], partial(inspected.gives, given_id, special=True))
    return Defect(level, message, token.content.encode(), token.id, example, special=example is not None)
