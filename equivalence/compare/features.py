"""The gaps that come from the features that a subject declares, or does not."""

from collections.abc import Iterator

from equivalence.core.verdict import Gap, GapKind, Topic
from equivalence.errors import suggestion
from equivalence.subjects import FEATURES, Identity

_NOT_DONE = {
    "special": "Special tokens were not checked as special",
    "wrap": "Prefix and suffix tokens were not checked",
    "surrogates": "Lone surrogates were not sent",
    "split": "Pieces were not compared",
    "decode": "Decoding was not checked",
    "batch": "Threads were not tried",
}


def missing_feature(feature: str, *, in_oracle: bool = False) -> Gap:
    detail = (
        f"{_NOT_DONE[feature]}: the {'oracle' if in_oracle else 'subject'} lacks the `{feature}` feature."
    )
    return Gap(GapKind.CHOSEN, Topic.FEATURE, detail, feature)


def unknown_features(spec: str, identity: Identity) -> Iterator[Gap]:
    """A gap for each declared feature that the protocol does not have. One that looks misspelt is a problem."""
    for feature in sorted(identity.features.difference(FEATURES)):
        hint = suggestion(feature, FEATURES)
        detail = f"{spec} declares {feature!r}, which is not a feature, so it was not checked.{hint}"
        yield Gap(GapKind.PROBLEM if hint else GapKind.LIMIT, Topic.FEATURE, detail, feature)
