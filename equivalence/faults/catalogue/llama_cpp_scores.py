"""Faults of llama.cpp's two tokenizers with scores: SPM, which is SentencePiece's BPE, and UGM, its Unigram."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from equivalence.core.answer import Answer, Streamed, Text
from equivalence.core.case import Case, Decode, Encode, Stream
from equivalence.core.stage import Stage
from equivalence.faults.catalogue.character_maps import with_normalizers
from equivalence.faults.catalogue.decoding import replaced_by_byte
from equivalence.faults.catalogue.llama_cpp import REPORT, WITNESSES, retyped
from equivalence.faults.fault import Hook, Witness, fault, text_pieces
from equivalence.model import (
    EntryType,
    Model,
    Pattern,
    Scored,
    ScoredBpe,
    Unigram,
    decoders,
    normalizers,
)
from equivalence.model.alphabet import MARKER
from equivalence.reference import Reference, Stages, stages_of

_SPM, _UGM = f"{WITNESSES}spm.gguf", f"{WITNESSES}ugm.gguf"


@fault(Stage.MERGE, Hook.STAGES, fix=REPORT, witness=Witness(_SPM, "ba"), only_for=ScoredBpe)
def any_entry_merges(stages: Stages, model: Model) -> Stages:
    """Merging can form an entry of any type. An unused or a control entry is then given out like a normal one."""
    return _with_normal(
        stages, model, EntryType.UNUSED, EntryType.CONTROL, EntryType.UNKNOWN, EntryType.USER_DEFINED
    )


@fault(Stage.MERGE, Hook.STAGES, fix=REPORT, witness=Witness(_UGM, "ba"), only_for=Unigram)
def unused_entries_match(stages: Stages, model: Model) -> Stages:
    """Unused entries match text like normal ones."""
    return _with_normal(stages, model, EntryType.UNUSED)


def _with_normal(stages: Stages, model: Model, *kinds: EntryType) -> Stages:
    """The stages, with the entries of these types taken for normal ones in encoding. Decoding stays as it is."""
    assert isinstance(model.algorithm, Scored)
    ids = (token_id for token_id, kind in enumerate(model.algorithm.types) if kind in kinds)
    changed = retyped(model, dict.fromkeys(ids, EntryType.NORMAL))
    return stages if changed is model else replace(stages, merge=stages_of(changed).merge)


@fault(Stage.NORMALIZE, Hook.MODEL, fix=REPORT, witness=Witness(_UGM, " "), only_for=Unigram)
def marker_goes_with_a_word(model: Model) -> Model:
    """The dummy prefix is added only if some character is no space. Where extra spaces are removed, the text gets
    one whatever the model says, and a U+2581 at its end is kept."""

    def rewrite(step: normalizers.SentencePiece) -> list[normalizers.Normalizer]:
        if step.whitespace_as_suffix:
            return [step]
        if step.remove_extra_whitespaces:
            rules = [("(?<! ) ++$", ""), ("^ *+(?=[^ ])| +", step.marker)]
        else:
            rules = [("^(?= *+[^ ])", step.marker)] * step.add_dummy_prefix + [(" ", step.marker)]
        map_only = normalizers.SentencePiece(step.character_map, False, False, escape_whitespaces=False)
        return [map_only, *(normalizers.Replace(Pattern(source), content) for source, content in rules)]

    return with_normalizers(model, normalizers.SentencePiece, rewrite)


@fault(
    Stage.ERROR,
    Hook.FAILS,
    fix="Convert a model that has byte fallback, or run this one in another engine.",
    witness=Witness(f"{WITNESSES}no-bytes.gguf", "z"),
    only_for=ScoredBpe,
)
def no_byte_pieces_aborts(case: Case, model: Model) -> str | None:
    """The process aborts on a character that is no entry, because the model has no byte tokens to fall back on."""
    algorithm = model.algorithm
    assert isinstance(algorithm, ScoredBpe)
    if algorithm.byte_fallback or not isinstance(case.op, Encode):
        return None
    pieces = text_pieces(model, case)
    unknown = any(
        character.encode() not in model.vocabulary for piece in pieces for character in piece.decode()
    )
    return Stage.CRASH.value if unknown else None


# Decoding


@fault(Stage.DECODE, Hook.STAGES, fix=REPORT, witness=Witness(_SPM, (3 + ord(" "),), op=Decode()))
def pieces_joined_as_bytes(stages: Stages, model: Model) -> Stages:
    """Each token is decoded to bytes on its own. An added token keeps its U+2581, an unused one gives nothing, and
    only the very first token can lose a leading space, even if it is a byte token."""
    match model.decoders:
        case (decoders.SentencePiece(remove_extra_whitespaces=False) as step,):
            pieces = _pieces(model)
        case _:
            return stages

    def decode(ids: Iterable[int]) -> str:
        first, *rest = [pieces.get(token_id, b"") for token_id in ids] or [b""]
        return replaced_by_byte(
            (first.removeprefix(b" ") if step.add_dummy_prefix else first) + b"".join(rest)
        )

    return replace(stages, decode=decode)


@fault(
    Stage.STREAM,
    Hook.ANSWER,
    fix="Pass `lstrip=1` for the first piece, unless the stream continues a prompt.",
    witness=Witness(_SPM, ((259,), (260,)), op=Stream()),
)
def stream_keeps_first_space(answer: Answer, case: Case, reference: Reference) -> Answer:
    """A stream starts with the space that the dummy prefix stands for, which decoding all the ids at once removes."""
    if not (isinstance(answer, Streamed) and case.ids and isinstance(reference.model.algorithm, Scored)):
        return answer
    if _after_a_token(reference, case.ids) != " " + answer.joined:
        return answer
    first = next(index for index, step in enumerate(case.steps) if step)
    return Streamed([" " * (index == first) + text for index, text in enumerate(answer.texts)])


@fault(
    Stage.DECODE,
    Hook.ANSWER,
    fix="Leave the ids of special tokens out before calling `llama_detokenize`.",
    witness=Witness(_SPM, (1, 259), op=Decode(skip_special=True)),
    only_for=Scored,
)
def skipped_token_counts_as_first(answer: Answer, case: Case, reference: Reference) -> Answer:
    """A special token that is left out of the decoding still counts as the first token. So after BOS, the text
    starts with the space that the dummy prefix stands for."""
    special = {token.id for token in reference.model.added_tokens if token.special}
    if case.op != Decode(skip_special=True) or not special.intersection(case.ids[:1]):
        return answer
    return Text(_after_a_token(reference, [token_id for token_id in case.ids if token_id not in special]))


def _after_a_token(reference: Reference, ids: Sequence[int]) -> str:
    """The text of these ids when another token comes before them, so that no leading space is removed."""
    before = reference.encode("a")
    return reference.decode([*before, *ids]).removeprefix(reference.decode(before))


def _pieces(model: Model) -> dict[int, bytes]:
    """What `llama_token_to_piece` gives for each id of a model with scores."""
    algorithm = model.algorithm
    assert isinstance(algorithm, Scored)
    pieces = {}
    for token_id, (entry, kind) in enumerate(zip(algorithm.entries, algorithm.types, strict=True)):
        if kind is EntryType.NORMAL:
            pieces[token_id] = entry.replace(MARKER.encode(), b" ")
        elif kind is EntryType.BYTE:
            pieces[token_id] = bytes.fromhex(entry[3:5].decode())
    return pieces | {token.id: token.content.encode() for token in model.added_tokens}
