"""Adds texts to a plan for the subjects that run another file than the model.

The phases derive their texts from the model. Those would never hold a token that only the other file has, so a
vocabulary that was extended would pass.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from equivalence.errors import InexpressibleError, PatternError
from equivalence.inputs.derived.entries import entry_texts
from equivalence.inputs.plan import Batch, Plan, batches
from equivalence.model import Model
from equivalence.proof.decide import counterexample_of
from equivalence.reference import Reference
from equivalence.subjects import Subject


def with_other_files(plan: Plan, phase: str, model: Model, subjects: Iterable[Subject | None]) -> Plan:
    """The plan, with the texts that the subjects' own files call for in this phase."""
    others = [subject.file.definition for subject in subjects if subject and subject.file]
    derive = {"specials": _added_tokens, "vocabulary": _entries_and_proof}.get(phase)
    extra = [batch for other in others if other and derive for batch in derive(model, other)]
    return replace(plan, items=[*extra, *plan.items]) if extra else plan


def _added_tokens(model: Model, other: Model) -> Iterator[Batch]:
    """Each added token that is new or has other flags, alone, between words and between spaces."""
    own = set(model.added_tokens)
    contents = [token.content for token in other.added_tokens if token not in own]
    texts = [text for content in contents for text in (content, f"a{content}a", f"a {content} a")]
    for special in (False, True):
        yield from batches(texts, special=special)


def _entries_and_proof(model: Model, other: Model) -> Iterator[Batch]:
    """The text on which a proof finds that the two differ, and the text of each entry that only `other` has."""
    with suppress(InexpressibleError, PatternError):
        if example := counterexample_of(model, other):
            yield Batch([example.text], example.special, example.wrap)
    new = (token_id for token, token_id in other.vocabulary.items() if token not in model.vocabulary)
    texts = entry_texts(Reference(other), new).values()
    yield from batches(text for entry in texts for text in (entry, f"a{entry}"))
