"""Faults of tiktoken and of the releases of tokenizers themselves. reports/known.toml accepts these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

from equivalence import patterns
from equivalence.core.case import Case, Decode, Encode, RoundTrip, Stream
from equivalence.core.stage import Stage
from equivalence.faults.algorithms import MISSING_ID
from equivalence.faults.catalogue.decoding import kept_by_spelling
from equivalence.faults.catalogue.specials import tokens_with_a_prefix, without_tokens
from equivalence.faults.catalogue.streams import through_a_window
from equivalence.faults.fault import Fault, Hook, Witness, bpe_fault, fault, one_of, text_pieces
from equivalence.model import AddedToken, Algorithm, Bpe, Model, Quirk, decoders, releases
from equivalence.model.alphabet import from_mixed_spelling
from equivalence.model.pre_tokenizers import ByteLevel, FixedLength, Metaspace, Split
from equivalence.reference import Reference, Stages
from equivalence.reference.added import Cutter
from equivalence.reference.decode import Decoder
from equivalence.reference.normalize import normalize
from equivalence.reference.tokenizer import scalars

_Choice = TypeVar("_Choice")

_CHARACTERS = "fixtures/engines/witnesses/characters.json"
_BYTES = "fixtures/engines/witnesses/bytes.json"
_EMPTY = "fixtures/engines/witnesses/empty.json"
_PANICS = "fixtures/engines/witnesses/panics.json"
_INSERTION = "fixtures/engines/witnesses/insertion.json"
_NO_UNKNOWN = "fixtures/engines/witnesses/no-unknown.json"
_SPECIALS = "fixtures/engines/witnesses/specials.json"

_FOLLOW_1_0 = "Follow tokenizers 1.0, or pass `--oracle tokenizers==0.23.3` if the old rule is wanted."
_OUTCOMES = one_of("outcome", range(1, 8))


def _fault_of_0_23(stage: Stage, witness: Witness) -> Callable[[Callable[..., Any]], Fault]:
    return fault(stage, Hook.MODEL, fix=_FOLLOW_1_0, witness=witness)


def _with_quirk(model: Model, quirk: Quirk) -> Model:
    return replace(model, quirks=model.quirks | {quirk})


@_fault_of_0_23(Stage.SPLIT, Witness(_CHARACTERS, "a\xe9"))
def oniguruma_dialect(model: Model) -> Model:
    """Patterns are read as Oniguruma reads them, as in tokenizers 0.23: POSIX classes are not only ASCII,
    `a{2}?` is optional, and `\\pL` is two letters."""
    return releases.read_by_oniguruma(model)


@bpe_fault(Stage.MERGE, Hook.MODEL, fix=_FOLLOW_1_0, witness=Witness(_BYTES, "b"))
def merges_stand_ins(model: Model) -> Model:
    """A byte-level piece is merged as the printable characters that stand in for its bytes, as in tokenizers 0.23.

    Byte fallback then encodes those characters, and an entry written outside the byte alphabet is never used.
    """
    return releases.merging_stand_ins(model)


@_fault_of_0_23(Stage.SPECIAL, Witness(_CHARACTERS, "abca"))
def added_search_resumes_at_match_end(model: Model) -> Model:
    """The search for added tokens resumes where the last match ended, as in tokenizers 0.23.

    So it misses a token inside a rejected `single_word` match, and finds one inside the whitespace that
    `rstrip` removed.
    """
    return _with_quirk(model, Quirk.RESUME_AT_MATCH_END)


@_fault_of_0_23(Stage.SPECIAL, Witness(_EMPTY, "aa"))
def empty_added_token_cuts(model: Model) -> Model:
    """An added token that normalizes to nothing cuts the text at every position, as in tokenizers 0.23."""
    return _with_quirk(model, Quirk.EMPTY_ADDED_TOKEN_CUTS)


@_fault_of_0_23(Stage.NORMALIZE, Witness(_EMPTY, "a"))
def empty_string_matches(model: Model) -> Model:
    """`Replace` of the empty string matches at every position, as in tokenizers 0.23."""
    return _with_quirk(model, Quirk.EMPTY_STRING_MATCHES)


@_fault_of_0_23(Stage.NORMALIZE, Witness(_INSERTION, " "))
def emptied_text_is_skipped(model: Model) -> Model:
    """`Replace` is not applied to text that an earlier normalizer has made empty, as in tokenizers 0.23."""
    return _with_quirk(model, Quirk.EMPTIED_TEXT_IS_SKIPPED)


@_fault_of_0_23(Stage.SPLIT, Witness(_CHARACTERS, " a"))
def first_means_offset_zero(model: Model) -> Model:
    """Metaspace's `first` adds no marker once a normalizer has removed the text's first character, as in
    tokenizers 0.23."""
    return _with_quirk(model, Quirk.FIRST_MEANS_OFFSET_ZERO)


@_fault_of_0_23(Stage.SPLIT, Witness(_BYTES, "a\xf2"))
def stand_ins_are_digits(model: Model) -> Model:
    """`Digits` after ByteLevel cuts around the bytes B2, B3, B9, BC, BD and BE, as in tokenizers 0.23.

    The characters that stand in for those bytes are numbers, such as U+00B2.
    """
    return _with_quirk(model, Quirk.STAND_INS_ARE_DIGITS)


@_fault_of_0_23(Stage.DECODE, Witness(_BYTES, "a a", op=RoundTrip()))
def declared_decoders(model: Model) -> Model:
    """A byte-level model is decoded by running its declared decoders on the tokens as the file spells them.

    tokenizers 0.23 does this, and it garbles an added token such as `é!`.
    """
    return _with_quirk(model, Quirk.DECLARED_DECODERS)


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="Decode an added token that is marked `normalized` as its normalized text.",
    witness=Witness("tiny-added", "NORM", op=RoundTrip()),
)
def added_token_decoded_as_written(stages: Stages, model: Model) -> Stages:
    """An added token that is marked `normalized` is decoded as the file writes it, without the normalizer, as in
    tokenizers before 0.23."""
    as_written = tuple(replace(token, normalized=False) for token in model.added_tokens)
    return replace(stages, decode=Decoder(replace(model, added_tokens=as_written)).decode)


@fault(Stage.UNKNOWN, Hook.MODEL, fix=_FOLLOW_1_0, witness=Witness(_CHARACTERS, " a\xe9"), generic=True)
def several_old_rules(model: Model) -> Model:
    """Several rules or tables of tokenizers 0.23 act on this text together."""
    return releases.as_tokenizers_0_23(model)


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix="Run Metaspace, and then add the space.",
    witness=Witness(_INSERTION, "a a"),
)
def prefix_space_drops_metaspace(model: Model) -> Model:
    """Metaspace is skipped when ByteLevel's `add_prefix_space` follows it, as in tokenizers 1.0."""
    match model.pre_tokenizers:
        case (Metaspace(split=False), ByteLevel(add_prefix_space=True)):
            return replace(model, pre_tokenizers=model.pre_tokenizers[1:])
    return model


def _one_from_each(groups: Sequence[Sequence[_Choice]], outcome: int) -> Iterator[_Choice]:
    """Yields one member of each group. `outcome` numbers the combinations, and 0 takes the first of each."""
    for group in groups:
        outcome, index = divmod(outcome, len(group))
        yield group[index]


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Of the added tokens that normalize to the same text, take the one with the lowest id.",
    witness=Witness(_CHARACTERS, "cc", {"outcome": 1}),
    guess=_OUTCOMES,
)
def later_added_token_wins(model: Model, outcome: int) -> Model:
    """Several added tokens normalize to the same text, and the match is not the one with the lowest id."""
    alike = defaultdict(list)
    for token in sorted(model.added_tokens, key=lambda token: token.id):
        if token.normalized:
            alike[normalize(model, token.content)].append(token)
    kept = set(_one_from_each(list(alike.values()), outcome))
    dropped = {token for tokens in alike.values() for token in tokens} - kept
    return replace(model, added_tokens=tuple(token for token in model.added_tokens if token not in dropped))


@fault(
    Stage.SPECIAL,
    Hook.MODEL,
    fix="Where several special tokens start at one place, take the longest.",
    witness=Witness(_SPECIALS, "<a>b", {"outcome": 1}, op=Encode(special=True)),
    guess=_OUTCOMES,
)
def shorter_special_wins(model: Model, outcome: int) -> Model:
    """A special token is never found, because a shorter one that is a prefix of it is tried first."""
    choices = [(None, text) for text in sorted(tokens_with_a_prefix(model))]
    return without_tokens(model, set(_one_from_each(choices, outcome)))


@bpe_fault(
    Stage.MERGE,
    Hook.STAGES,
    fix="Remove the entry that is written outside the byte alphabet.",
    witness=Witness(_BYTES, " a", {"outcome": 1}),
    guess=one_of("outcome", range(8)),
)
def foreign_spelling_wins(stages: Stages, model: Model, outcome: int) -> Stages:
    """Two entries stand for the same bytes, and one of them is written outside the byte alphabet.

    A piece of one token or one byte gets the id of that one, as in tokenizers 1.0.
    """
    bpe = model.as_bpe()
    foreign = {from_mixed_spelling(entry): token_id for entry, token_id in bpe.foreign_entries.items()}
    duplicates = [piece for piece in foreign if piece in bpe.vocabulary and len(stages.merge(piece)) == 1]
    lone_bytes = [piece for piece in foreign if len(piece) == 1 and piece not in bpe.vocabulary]
    taken = {*_one_from_each([(b"", piece) for piece in duplicates], outcome), *lone_bytes} - {b""}
    if not taken:
        return stages
    return replace(stages, merge=lambda piece: [foreign[piece]] if piece in taken else stages.merge(piece))


def _panic(
    fix: str, witness: Witness, only_for: type[Algorithm] | None = None
) -> Callable[[Callable[..., Any]], Fault]:
    return fault(Stage.ERROR, Hook.FAILS, fix=fix, witness=witness, only_for=only_for)


def _error_if(condition: object) -> Stage | None:
    return Stage.ERROR if condition else None


_as_0_23 = lru_cache(maxsize=4)(releases.as_tokenizers_0_23)
_cutter = lru_cache(maxsize=4)(Cutter)


@_panic("Resume the search after the whitespace that `rstrip` removed.", Witness(_CHARACTERS, "<s>\n a"))
def stripped_tokens_overlap_panics(case: Case, model: Model) -> Stage | None:
    """Encoding fails on an `lstrip` token inside whitespace that an `rstrip` token removed, as in tokenizers 0.23."""
    if isinstance(case.op, RoundTrip) or not any(token.lstrip for token in model.added_tokens):
        return None
    old, text = _as_0_23(model), scalars(case.text)
    cutter = _cutter(old)
    segments = (normalize(old, part) for part, token in cutter.raw.parts(text, case.special) if not token)
    matches = [
        cutter.raw.matches(text, case.special),
        *(cutter.normalized.matches(s, case.special) for s in segments),
    ]
    return _error_if(any(end < start for start, end, _ in chain(*matches)))


@_panic("Ignore an added token that normalizes to nothing.", Witness(_EMPTY, "\xe9"))
def empty_added_token_panics(case: Case, model: Model) -> Stage | None:
    """An added token that normalizes to nothing cuts the text at every byte.

    That fails on text that is not ASCII, as in tokenizers 0.23.
    """
    old = _as_0_23(model)
    empty = [t for t in old.added_tokens if t.normalized and not normalize(old, t.content)]
    if isinstance(case.op, RoundTrip) or not any(case.special or not token.special for token in empty):
        return None
    # No cut is made inside the match of another token, even if that token's flags then reject the match.
    tokens = (AddedToken(t.content, t.id, False, True) if t.normalized else t for t in old.added_tokens)
    parts = _cutter(replace(old, added_tokens=tuple(tokens))).parts(scalars(case.text), case.special)
    return _error_if(any(not token and not part.isascii() for part, token in parts))


@_panic("When the length is 0, leave the text uncut.", Witness(_PANICS, "a"))
def zero_length_panics(case: Case, model: Model) -> Stage | None:
    """`FixedLength` of 0 fails, as in tokenizers 0.23."""
    if isinstance(case.op, RoundTrip) or FixedLength(0) not in model.pre_tokenizers:
        return None
    before = model.pre_tokenizers[: model.pre_tokenizers.index(FixedLength(0))]
    return _error_if(text_pieces(replace(model, pre_tokenizers=before), case))


@lru_cache(maxsize=4)
def _with_entries(bpe: Bpe, entries: tuple[bytes, ...]) -> Bpe:
    return replace(bpe, vocabulary=dict.fromkeys(entries, MISSING_ID) | dict(bpe.vocabulary))


def _needs_missing(entries: Iterable[bytes], case: Case, model: Model) -> bool:
    """Whether the text's tokens would include one of `entries` that the model lacks, if the model had it."""
    missing = tuple(entry for entry in entries if entry not in model.vocabulary)
    if not missing or not isinstance(case.op, Encode):
        return False
    filled = Reference(replace(model, algorithm=_with_entries(model.as_bpe(), missing)))
    return MISSING_ID in filled.encode(case.text, case.special)


@_panic("Add the unknown token to the vocabulary.", Witness(_NO_UNKNOWN, "x"), only_for=Bpe)
def missing_unknown_token_fails(case: Case, model: Model) -> Stage | None:
    """The unknown token is not in the vocabulary, and a text that needs it fails, as in tokenizers 0.23."""
    unknown = model.as_bpe().unknown_token
    return _error_if(unknown is not None and _needs_missing([unknown], case, model))


@_panic("Give all 256 bytes a rank.", Witness(_BYTES, "ac"), only_for=Bpe)
def unranked_byte_panics(case: Case, model: Model) -> Stage | None:
    """Encoding fails when merging leaves a byte that has no rank, as in tiktoken."""
    return _error_if(model.byte_level and _needs_missing((bytes([byte]) for byte in range(256)), case, model))


@_panic("Skip empty matches, or write a pattern that has none.", Witness(_SPECIALS, "-"))
def empty_match_panics(case: Case, model: Model) -> Stage | None:
    """Encoding fails when the pattern matches the empty string, as in tiktoken."""
    split = model.pre_tokenizers[0] if model.pre_tokenizers else None
    if not isinstance(split, Split) or isinstance(case.op, RoundTrip):
        return None
    text = scalars(case.text)
    cuts = [at for start, end, _ in _cutter(model).raw.matches(text, case.special) for at in (start, end)]
    edges = [0, *cuts, len(text)]
    spans = patterns.matcher(split.pattern, model.unicode.regex).spans
    segments = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return _error_if(any(start == end for segment in segments for start, end in spans(segment)))


@_panic(
    "Strip from the end of a token only what remains after stripping its start.",
    Witness(_PANICS, " ", op=RoundTrip()),
)
def strip_decoder_panics(case: Case, model: Model) -> Stage | None:
    """The `Strip` decoder fails on a token that is shorter than the amount it may strip, as in tokenizers."""
    strips = [
        (at, step)
        for at, step in enumerate(model.decoders or ())
        if isinstance(step, decoders.Strip) and step.stop
    ]
    for ids in _decoded_lists(case, model) if strips else ():
        for at, step in strips:
            tokens = Decoder(model).through((model.decoders or ())[:at], ids)
            if any(
                not t.strip(step.content) and min(step.start, len(t)) + step.stop > len(t) for t in tokens
            ):
                return Stage.ERROR
    return None


def _decoded_lists(case: Case, model: Model) -> list[list[int]]:
    """Each list of ids that some release of tokenizers decodes to answer a case."""
    reference, lists = Reference(model), list[list[int]]()

    def decode(ids: list[int]) -> str:
        lists.append(list(ids))
        return reference.decode(ids)

    match case.op:
        case RoundTrip(special):
            return [reference.encode(case.text, special)]
        case Decode(skip_special=True):
            return [
                [i for i in case.ids if i not in reference.special_ids],
                kept_by_spelling(model, case.ids),
            ]
        case Decode():
            return [list(case.ids)]
        case Stream():
            through_a_window(case.steps, decode)
    return lists
