"""Faults of special and added tokens."""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace

from equivalence.core.case import Encode
from equivalence.core.stage import Stage
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault
from equivalence.model import AddedToken, Model
from equivalence.reference import Segment, Stages
from equivalence.reference.added import Cutter
from equivalence.reference.normalize import SPACES

_END = "<|endoftext|>"


def _each_token(model: Model, change: Callable[[AddedToken], AddedToken]) -> Model:
    return replace(model, added_tokens=tuple(map(change, model.added_tokens)))


def without_tokens(model: Model, contents: Container[str | None]) -> Model:
    """Returns the model without the added tokens that have these texts."""
    return replace(model, added_tokens=tuple(t for t in model.added_tokens if t.content not in contents))


def tokens_with_a_prefix(model: Model) -> set[str]:
    """Returns the texts of the added tokens that start with another added token."""
    contents = {token.content for token in model.added_tokens}
    return {text for text in contents if any(text[:end] in contents for end in range(1, len(text)))}


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Recognise special tokens only when asked to. Otherwise any user can type a control token.",
    witness=Witness("cl100k", f"x{_END}y"),
    link="https://github.com/M4THYOU/TokenDagger/issues/3",
)
def special_always_recognised(model: Model) -> Model:
    """Special tokens are recognised even when their text should be encoded as ordinary text."""
    return _each_token(model, lambda token: replace(token, special=False))


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Cut the added tokens out before splitting.",
    witness=Witness("cl100k", _END, op=Encode(special=True)),
)
def added_tokens_ignored(model: Model) -> Model:
    """Special and added tokens are never recognised."""
    return replace(model, added_tokens=())


def _token_fix(model: Model, token: str, **_: object) -> str:
    ids = [str(added.id) for added in model.added_tokens if added.content == token]
    return f"The model gives it the id {' or '.join(ids)}. Compare the implementation's added tokens with the model's."


def _guess_token(evidence: Evidence) -> Iterator[Parameters]:
    return (
        {"token": token.content} for token in evidence.model.added_tokens if token.content in evidence.text
    )


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix=_token_fix,
    witness=Witness("cl100k", _END, {"token": _END}, op=Encode(special=True)),
    guess=_guess_token,
)
def added_token_missing(model: Model, token: str) -> Model:
    """The token {token!r} is not recognised."""
    return without_tokens(model, [token])


def _guess_token_and_id(evidence: Evidence) -> Iterator[Parameters]:
    if isinstance(evidence.actual, list) and len(evidence.actual) == 1:
        yield from (dict(guess, token_id=evidence.actual[0]) for guess in _guess_token(evidence))


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix=_token_fix,
    witness=Witness("cl100k", _END, {"token": _END, "token_id": 7}, op=Encode(special=True)),
    guess=_guess_token_and_id,
)
def added_token_wrong_id(model: Model, token: str, token_id: int) -> Model:
    """The token {token!r} is given the wrong id, {token_id}."""
    return _each_token(model, lambda added: replace(added, id=token_id) if added.content == token else added)


def _guess_extra_token(evidence: Evidence) -> Iterator[Parameters]:
    actual, text = evidence.actual, evidence.text
    if isinstance(actual, list) and len(actual) == 1 and text[:1] + text[-1:] in ("<>", "[]"):
        yield {"token": text, "token_id": actual[0]}


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Take the special tokens from the model, not from another encoding or a chat format.",
    witness=Witness("cl100k", "<s>", {"token": "<s>", "token_id": 7}, op=Encode(special=True)),
    guess=_guess_extra_token,
)
def extra_special_token(model: Model, token: str, token_id: int) -> Model:
    """{token!r} is recognised as the special token {token_id}, which the model does not have."""
    return replace(model, added_tokens=(*model.added_tokens, AddedToken(token, token_id)))


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Follow each added token's own flags.",
    witness=Witness("cl100k", f"a {_END}", {"flag": "lstrip", "value": True}, op=Encode(special=True)),
    guess=lambda _: [
        {"flag": flag, "value": value}
        for flag in ("lstrip", "rstrip", "single_word", "normalized")
        for value in (False, True)
    ],
)
def added_token_flag(model: Model, flag: str, value: bool) -> Model:
    """Every added token is treated as if its `{flag}` were {value}."""
    return _each_token(model, lambda token: replace(token, **{flag: value}))  # type: ignore[arg-type]


@fault(
    Stage.SPECIAL,
    Hook.STAGES,
    fix="Match the token whatever follows it. `rstrip` only removes the whitespace after it, if there is any.",
    witness=Witness("tiny-added", "<right>a", op=Encode(special=True)),
    link="https://github.com/iree-org/iree/pull/23805",
)
def rstrip_as_condition(stages: Stages, model: Model) -> Stages:
    """A token with `rstrip` is recognised only before whitespace or at the end of the text."""
    without = Cutter(
        replace(model, added_tokens=tuple(token for token in model.added_tokens if not token.rstrip))
    )

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        following = (
            rest[:1] for token in model.added_tokens if token.rstrip for rest in text.split(token.content)[1:]
        )
        return (stages.cut if all(not after or after in SPACES for after in following) else without.cut)(
            text, special
        )

    return replace(stages, cut=cut)


@fault(
    Stage.SPECIAL,
    Hook.STAGES,
    fix="Strip the 25 characters of Unicode's White_Space property. `trimStart` and `trimEnd` strip other ones.",
    witness=Witness("tiny-added", "<right>\ufeff", op=Encode(special=True)),
    guess=lambda evidence: [{}] if {"\x85", "\ufeff"} & set(evidence.text) else [],
)
def strip_javascript_whitespace(stages: Stages, model: Model) -> Stages:
    """`rstrip` and `lstrip` take JavaScript's whitespace, which includes U+FEFF and leaves out U+0085."""
    stripping = {t.id: t for t in model.added_tokens if (t.lstrip or t.rstrip) and not t.normalized}
    if not stripping:
        return stages
    plain = Cutter(
        _each_token(model, lambda t: replace(t, lstrip=False, rstrip=False) if t.id in stripping else t)
    )
    spaces = "".join(SPACES).replace("\x85", "\ufeff")

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        parts = list(plain.raw.parts(text, special))
        flags = [None, *(token and stripping.get(token.id) for _, token in parts), None]
        kept = []
        for (part, token), before, after in zip(parts, flags, flags[2:], strict=False):
            trimmed = part.lstrip(spaces) if before and before.rstrip and not token else part
            kept.append(trimmed.rstrip(spaces) if after and after.lstrip and not token else trimmed)
        return plain.cut("".join(kept), special)

    return replace(stages, cut=cut)


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Where several added tokens start at one place, take the longest.",
    witness=Witness("tiny-added", "pqr"),
)
def shortest_added_token_wins(model: Model) -> Model:
    """When one added token is a prefix of another, the shorter one is matched."""
    return without_tokens(model, tokens_with_a_prefix(model))


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Cut out every added token before merging, including those that are also in the vocabulary.",
    witness=Witness("fixtures/witnesses/added-entry.json", "ab"),
    link="https://github.com/huggingface/tokenizers/issues/1358",
)
def added_entries_not_cut_out(model: Model) -> Model:
    """An added token that is also in the vocabulary is not cut out first, but is split and merged like other text."""
    kept = (token for token in model.added_tokens if token.special or token.id not in model.tokens)
    return replace(model, added_tokens=tuple(kept))


@fault(
    Stage.SPECIAL,
    Hook.STAGES,
    fix="Go on searching after each special token.",
    witness=Witness("cl100k", _END * 2, op=Encode(special=True)),
)
def only_first_special_recognised(stages: Stages, _: Model) -> Stages:
    """Only the first special token is recognised. The rest is encoded as ordinary text."""

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        first = next((part for part in stages.cut(text, special) if isinstance(part, AddedToken)), None)
        end = text.find(first.content) + len(first.content) if first and first.content in text else len(text)
        return stages.cut(text[:end], special) + stages.cut(text[end:], False)

    return replace(stages, cut=cut)


@fault(
    Stage.SPECIAL,
    Hook.STAGES,
    fix="When special tokens are not recognised, split their text together with the text around it.",
    witness=Witness("cl100k", f"a {_END}"),
)
def special_text_cuts(stages: Stages, _: Model) -> Stages:
    """The text of a special token is encoded as ordinary text, but separately from the text around it."""

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        return [
            Segment(part.content, False)
            if isinstance(part, AddedToken) and part.special and not special
            else part
            for part in stages.cut(text, True)
        ]

    return replace(stages, cut=cut)


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix=lambda model: (
        f"With `wrap`, put the ids {list(model.prefix_ids)} before the text and {list(model.suffix_ids)} after it."
    ),
    witness=Witness("llama2", "a", op=Encode(wrap=True)),
)
def wrap_ignored(model: Model) -> Model:
    """The prefix and suffix tokens are not added."""
    return replace(model, prefix_ids=(), suffix_ids=())


@fault(
    Stage.SPECIAL,
    Hook.IDS,
    fix="Add a beginning-of-text token only when `wrap` is true.",
    witness=Witness("cl100k", "a", {"token_id": 7}),
    guess=lambda evidence: (
        [{"token_id": evidence.actual[0]}]
        if isinstance(evidence.actual, list) and evidence.actual and not evidence.text
        else []
    ),
)
def token_always_prepended(ids: list[int], _: Model, token_id: int) -> list[int]:
    """Every text's ids start with {token_id}."""
    return [token_id, *ids]
