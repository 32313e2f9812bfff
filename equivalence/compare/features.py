"""The gaps that come from the features that a subject declares, or does not."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from equivalence.core.case import AnyOperation, with_special
from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.errors import suggestion
from equivalence.subjects import FEATURES, Identity

_NOT_DONE = {
    "special": "Special tokens were not checked as special",
    "wrap": "Prefix and suffix tokens were not checked",
    "surrogates": "Lone surrogates were not sent",
    "split": "Pieces were not compared",
    "decode": "Decoding was not checked",
    "skip_special": "Decoding without special tokens was not checked",
    "control_tokens": "The tokens that no text encodes to were not decoded",
    "stream": "Streams were not checked",
    "offsets": "Offsets were not checked",
    "batch": "Threads were not tried",
}


class Side(Protocol):
    """A tokenizer, or the identity that it declared."""

    @property
    def features(self) -> frozenset[str]: ...


def missing_features(needed: Iterable[str], oracle: Side, subject: Side) -> list[Gap]:
    """A gap for each needed feature that one of the two sides lacks."""
    return [
        missing_feature(feature, in_oracle=feature in subject.features)
        for feature in needed
        if feature not in subject.features or feature not in oracle.features
    ]


def missing_feature(feature: str, *, in_oracle: bool = False) -> Gap:
    """The gap that says what was not checked for want of a feature."""
    detail = (
        f"{_NOT_DONE[feature]}: the {'oracle' if in_oracle else 'subject'} lacks the `{feature}` feature."
    )
    return Gap(GapKind.CHOSEN, Topic.FEATURE, detail, feature)


def in_shared_mode(op: AnyOperation, *sides: Side) -> AnyOperation:
    """The operation as all sides can be asked it: with special tokens recognised, if one always recognises them."""
    return with_special(op) if any("always_special" in side.features for side in sides) else op


def always_special_gap(*, in_oracle: bool = False) -> Gap:
    """The gap that says what was not checked because one side cannot switch special tokens off."""
    side = "oracle" if in_oracle else "subject"
    detail = f"Special tokens were not checked as ordinary text: the {side} declares `always_special`."
    return Gap(GapKind.CHOSEN, Topic.FEATURE, detail, "special tokens off")


def unknown_features(spec: str, identity: Identity) -> Iterator[Gap]:
    """A gap for each declared feature that the protocol does not have. One that looks misspelt is a problem."""
    for feature in sorted(identity.features.difference(FEATURES)):
        hint = suggestion(feature, FEATURES)
        detail = f"{spec} declares {feature!r}, which is not a feature, so it was not checked.{hint}"
        yield Gap(GapKind.PROBLEM if hint else GapKind.LIMIT, Topic.FEATURE, detail, feature)
