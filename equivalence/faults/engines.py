"""Where tiktoken and the releases of tokenizers depart from the reference. reports/known.toml accepts these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from equivalence import patterns
from equivalence.faults.fault import Fault, Hook, Witness, each, fault
from equivalence.faults.stage import Stage
from equivalence.inputs.case import Case, Op
from equivalence.model import Bpe, Model, Quirk, decoders, releases
from equivalence.model.pre_tokenizers import FixedLength, Split
from equivalence.reference import Reference
from equivalence.reference.added import Cutter
from equivalence.reference.decode import Decoder
from equivalence.reference.normalize import normalize
from equivalence.reference.tokenizer import scalars

_Choice = TypeVar("_Choice")

_CHARACTERS = "fixtures/engines/witnesses/characters.json"
_BYTES = "fixtures/engines/witnesses/bytes.json"
_EMPTY = "fixtures/engines/witnesses/empty.json"
_PANICS = "fixtures/engines/witnesses/panics.json"
_NO_UNKNOWN = "fixtures/engines/witnesses/no-unknown.json"
_SPECIALS = "fixtures/engines/witnesses/specials.json"

_MISSING = 2**32
_OUTCOMES = each("outcome", range(1, 8))


def _rule_of_0_23(stage: Stage, witness: Witness) -> Callable[[Callable[..., Any]], Fault]:
    fix = "Follow tokenizers 1.0, or compare with `--oracle tokenizers==0.23.3` if the old rule is wanted."
    return fault(stage, Hook.MODEL, fix=fix, witness=witness)


def _with(model: Model, quirk: Quirk) -> Model:
    return replace(model, quirks=model.quirks | {quirk})


@_rule_of_0_23(Stage.SPLIT, Witness(_CHARACTERS, "a\xe9"))
def oniguruma_dialect(model: Model) -> Model:
    """Patterns are read as Oniguruma reads them, as in tokenizers 0.23: POSIX classes are not only ASCII,
    `(?i:ss)` matches U+00DF, and `\\pL` is two letters."""
    return releases.read_by_oniguruma(model)


@_rule_of_0_23(Stage.MERGE, Witness(_BYTES, "b"))
def merges_stand_ins(model: Model) -> Model:
    """A byte-level piece is merged as the characters that stand in for its bytes, as in tokenizers 0.23: byte
    fallback spells those characters, and an entry written outside the byte alphabet is never reached."""
    return releases.merging_stand_ins(model)


@_rule_of_0_23(Stage.SPECIAL, Witness(_CHARACTERS, "abca"))
def added_search_resumes_at_match_end(model: Model) -> Model:
    """The search for added tokens resumes where the last match ended, as in tokenizers 0.23: it misses a token
    inside a rejected `single_word` match, and finds one inside the whitespace that `rstrip` took."""
    return _with(model, Quirk.RESUME_AT_MATCH_END)


@_rule_of_0_23(Stage.SPECIAL, Witness(_EMPTY, "aa"))
def empty_added_token_cuts(model: Model) -> Model:
    """An added token that normalizes to nothing cuts the text at every position, as in tokenizers 0.23."""
    return _with(model, Quirk.EMPTY_ADDED_TOKEN_CUTS)


@_rule_of_0_23(Stage.NORMALIZE, Witness(_EMPTY, "a"))
def empty_string_matches(model: Model) -> Model:
    """`Replace` of the empty string matches at every position, as in tokenizers 0.23."""
    return _with(model, Quirk.EMPTY_STRING_MATCHES)


@_rule_of_0_23(Stage.SPLIT, Witness(_CHARACTERS, " a"))
def first_means_offset_zero(model: Model) -> Model:
    """Metaspace's `first` adds no marker once a normalizer has removed the text's first character, as in
    tokenizers 0.23."""
    return _with(model, Quirk.FIRST_MEANS_OFFSET_ZERO)


@_rule_of_0_23(Stage.SPLIT, Witness(_BYTES, "a\xf2"))
def stand_ins_are_digits(model: Model) -> Model:
    """`Digits` after ByteLevel cuts around the bytes B2, B3, B9, BC, BD and BE, whose stand-ins are numbers,
    as in tokenizers 0.23."""
    return _with(model, Quirk.STAND_INS_ARE_DIGITS)


@_rule_of_0_23(Stage.DECODE, Witness(_BYTES, "a a", op=Op.DECODE))
def declared_decoders(model: Model) -> Model:
    """A byte-level model is decoded by the decoders that it declares, from stand-ins, as in tokenizers 0.23.
    That garbles an added token such as `é!`."""
    return _with(model, Quirk.DECLARED_DECODERS)


def _winners(contests: Sequence[Sequence[_Choice]], outcome: int) -> Iterator[_Choice]:
    """One of each contest. `outcome` counts through the combinations; 0 takes every first one."""
    for contest in contests:
        outcome, index = divmod(outcome, len(contest))
        yield contest[index]


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Of the added tokens that normalize to the same text, take the first.",
    witness=Witness(_CHARACTERS, "cc", {"outcome": 1}),
    guess=_OUTCOMES,
)
def later_added_token_wins(model: Model, outcome: int) -> Model:
    """Added tokens normalize to the same text, and one that is not the first is taken."""
    alike = defaultdict(list)
    for token in model.added_tokens:
        if token.normalized:
            alike[normalize(model, token.content)].append(token)
    winners = set(_winners(list(alike.values()), outcome))
    losers = {token for tokens in alike.values() for token in tokens} - winners
    return replace(model, added_tokens=tuple(token for token in model.added_tokens if token not in losers))


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Where several special tokens start at one place, take the longest.",
    witness=Witness(_SPECIALS, "<a>b", {"outcome": 1}, special=True),
    guess=_OUTCOMES,
)
def shorter_special_wins(model: Model, outcome: int) -> Model:
    """A special token is never found, because a shorter one that it starts with is tried first."""
    contents = {token.content for token in model.added_tokens}
    longer = [text for text in sorted(contents) if any(text[:end] in contents for end in range(1, len(text)))]
    hidden = set(_winners([(None, text) for text in longer], outcome))
    return replace(model, added_tokens=tuple(t for t in model.added_tokens if t.content not in hidden))


def _panic(fix: str, witness: Witness) -> Callable[[Callable[..., Any]], Fault]:
    return fault(Stage.ERROR, Hook.FAILS, fix=fix, witness=witness)


def _error_if(condition: object) -> Stage | None:
    return Stage.ERROR if condition else None


@lru_cache(maxsize=4)
def _as_0_23(model: Model) -> tuple[Model, Cutter]:
    old = releases.as_tokenizers_0_23(model)
    return old, Cutter(old)


def _added_matches(case: Case, model: Model) -> Iterator[tuple[str, int, int]]:
    """Each stretch that tokenizers 0.23 cuts out as an added token, and the text that it is cut from."""
    (old, cutter), text = _as_0_23(model), scalars(case.text)
    yield from ((text, start, end) for start, end, _ in cutter.raw.matches(text, case.special))
    for part, token in cutter.raw.parts(text, case.special):
        if not token and (normal := normalize(old, part)):
            yield from (
                (normal, start, end) for start, end, _ in cutter.normalized.matches(normal, case.special)
            )


@_panic("Resume the search after the whitespace that `rstrip` took.", Witness(_CHARACTERS, "<s>\n a"))
def stripped_tokens_overlap_panics(case: Case, model: Model) -> Stage | None:
    """It fails on an `lstrip` token inside the whitespace that an `rstrip` token took, as tokenizers 0.23 does."""
    return _error_if(
        case.op is not Op.DECODE and any(end < start for _, start, end in _added_matches(case, model))
    )


@_panic("Ignore an added token that normalizes to nothing.", Witness(_EMPTY, "\xe9"))
def empty_added_token_panics(case: Case, model: Model) -> Stage | None:
    """An added token normalizes to nothing, and cutting at every byte fails on text that is not ASCII, as in
    tokenizers 0.23."""
    matches = () if case.op is Op.DECODE else _added_matches(case, model)
    return _error_if(
        any(start == end and not text[start : start + 1].isascii() for text, start, end in matches)
    )


@_panic("Leave the text uncut.", Witness(_PANICS, "a"))
def zero_length_panics(case: Case, model: Model) -> Stage | None:
    """`FixedLength` of 0 fails, as in tokenizers 0.23."""
    if case.op is Op.DECODE or FixedLength(0) not in model.pre_tokenizers:
        return None
    before = model.pre_tokenizers[: model.pre_tokenizers.index(FixedLength(0))]
    pieces = Reference(replace(model, pre_tokenizers=before)).pieces(case.text, case.special)
    return _error_if(any(isinstance(piece, bytes) for piece in pieces))


@lru_cache(maxsize=4)
def _filled(bpe: Bpe, entries: tuple[bytes, ...]) -> Bpe:
    return replace(bpe, vocabulary=dict.fromkeys(entries, _MISSING) | dict(bpe.vocabulary))


def _needs(entries: Iterable[bytes], case: Case, model: Model) -> bool:
    """Whether the text's tokens would include one of these entries that the model lacks."""
    missing = tuple(entry for entry in entries if entry not in model.bpe.vocabulary)
    if not missing or case.op is not Op.ENCODE:
        return False
    filled = Reference(replace(model, bpe=_filled(model.bpe, missing)))
    return _MISSING in filled.encode(case.text, case.special)


@_panic("Add the unknown token to the vocabulary.", Witness(_NO_UNKNOWN, "x"))
def missing_unknown_token_fails(case: Case, model: Model) -> Stage | None:
    """The unknown token is not in the vocabulary, and a text that needs it fails, as in tokenizers 0.23."""
    unknown = model.bpe.unknown_token
    return _error_if(unknown is not None and _needs([unknown], case, model))


@_panic("Give all 256 bytes a rank.", Witness(_RANKS, "ac"))
def unranked_byte_panics(case: Case, model: Model) -> Stage | None:
    """It fails when merging leaves a byte that has no rank, as tiktoken does."""
    return _error_if(model.bpe.merges is None and _needs((bytes([byte]) for byte in range(256)), case, model))


@_panic("Skip empty matches, or write a pattern that has none.", Witness(_SPECIALS, "-"))
def empty_match_panics(case: Case, model: Model) -> Stage | None:
    """It fails when the pattern matches the empty string, as tiktoken does."""
    split = model.pre_tokenizers[0] if model.pre_tokenizers else None
    if not isinstance(split, Split) or case.op is Op.DECODE:
        return None
    text = scalars(case.text)
    cuts = [at for start, end, _ in Cutter(model).raw.matches(text, case.special) for at in (start, end)]
    edges = [0, *cuts, len(text)]
    spans = patterns.matcher(split.pattern, model.unicode.regex).spans
    segments = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return _error_if(any(start == end for segment in segments for start, end in spans(segment)))


@_panic("Strip from the end only what is left.", Witness(_PANICS, " ", op=Op.DECODE))
def strip_decoder_panics(case: Case, model: Model) -> Stage | None:
    """The `Strip` decoder fails on a token that is shorter than what it may strip, as tokenizers does."""
    for index, step in enumerate(model.decoders or ()):
        if case.op is Op.DECODE and isinstance(step, decoders.Strip) and step.stop:
            ids = Reference(model).encode(case.text, case.special)
            tokens = Decoder(model).through((model.decoders or ())[:index], ids)
            if any(
                not t.strip(step.content) and min(step.start, len(t)) + step.stop > len(t) for t in tokens
            ):
                return Stage.ERROR
    return None
