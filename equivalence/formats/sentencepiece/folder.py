"""Applies a folder's side files to a SentencePiece model, as transformers' tokenizer classes do."""

import hashlib
from dataclasses import replace

from equivalence.formats.combining import Combination
from equivalence.formats.fingerprint import fingerprint
from equivalence.formats.side_files import SideFiles
from equivalence.formats.source import MAX_ENTRIES, Source
from equivalence.formats.tokenizer_classes import TokenizerClass
from equivalence.model import AddedToken, EntryType, Model, ScoredBpe, Unigram, decoders, normalizers
from equivalence.model.pre_tokenizers import Metaspace, PrependScheme

# The names under which transformers' classes look for the file.
FILE_NAMES = (
    "tokenizer.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
)


def combined(model: Model, name: str, side: SideFiles) -> tuple[Model, dict[str, object]]:
    """The model with its side files applied, and the facts that a loader uses but the model does not hold."""
    source, known = Source(name, b""), side.tokenizer_class or TokenizerClass()
    changed, changes = model, []
    if known.fairseq_ids:
        changed = _renumbered(changed)
        changes.append("number the entries as fairseq does")
    if known.sentinels and (count := side.settings.get("extra_ids", known.sentinels)):
        if type(count) is not int or not 0 < count <= MAX_ENTRIES:
            raise source.error("'extra_ids' in its tokenizer_config.json is not a number of tokens")
        changed = _with_sentinels(changed, count)
        changes.append(f"add {count:,} sentinel tokens")
    if known.marks_spaces and (spaced := _with_prefix_space(changed, side)) != changed:
        changed = spaced
        changes.append("change where the prefix space goes")
    combination = Combination(changed, source, side, lacks_template=True)
    changes += combination.changes
    origin = model.origin
    notes = [*origin.notes, *combination.notes]
    if side.names_a_class and not side.tokenizer_class:
        notes.append("The rules of this folder's tokenizer class are not known here. It may give other ids.")
    if changes:
        changed = combination.applied_to_model()
        # Added tokens are cut out before sentencepiece sees the text, whatever their `normalized` flag says.
        changed = replace(
            changed, added_tokens=tuple(replace(t, normalized=False) for t in changed.added_tokens)
        )
        notes.insert(0, f"The side files {'; '.join(changes)}.")
        digest = hashlib.sha256(f"{origin.sha256} {fingerprint(changed)}".encode()).hexdigest()
        origin = replace(origin, sha256=digest)
    return replace(changed, origin=replace(origin, notes=tuple(notes))), combination.hidden


def _renumbered(model: Model) -> Model:
    """The model with `<s>`, `<pad>`, `</s>` and `<unk>` in place of its first three entries."""
    algorithm = model.algorithm
    assert isinstance(algorithm, ScoredBpe | Unigram)
    renumbered = replace(
        algorithm,
        entries=(b"<s>", b"<pad>", b"</s>", b"<unk>", *algorithm.entries[3:]),
        scores=(0.0, 0.0, 0.0, 0.0, *algorithm.scores[3:]),
        types=(*[EntryType.CONTROL] * 3, EntryType.UNKNOWN, *algorithm.types[3:]),
        unknown_id=3,
    )
    return replace(model, algorithm=renumbered)


def _with_sentinels(model: Model, count: int) -> Model:
    """The model with T5's sentinels after its entries. `<extra_id_0>` has the highest id."""
    texts = [f"<extra_id_{number}>" for number in reversed(range(count))]
    tokens = (
        AddedToken(text, model.vocabulary.get(text.encode(), token_id))
        for token_id, text in enumerate(texts, len(model.tokens))
    )
    return replace(model, added_tokens=tuple(tokens))


def _with_prefix_space(model: Model, side: SideFiles) -> Model:
    """The model under `add_prefix_space`. If `legacy` is false, text after an added token gets no such space."""
    (normalizer,), (decoder,) = model.normalizers, model.decoders or ()
    assert isinstance(normalizer, normalizers.SentencePiece)
    assert isinstance(decoder, decoders.SentencePiece)
    wanted = side.settings.get("add_prefix_space")
    wanted = normalizer.add_dummy_prefix if wanted is None else wanted
    first_only = wanted and side.settings.get("legacy") is False
    return replace(
        model,
        normalizers=(replace(normalizer, add_dummy_prefix=wanted and not first_only),),
        pre_tokenizers=(Metaspace(prepend=PrependScheme.FIRST, split=False),) if first_only else (),
        decoders=(replace(decoder, add_dummy_prefix=wanted),),
    )
