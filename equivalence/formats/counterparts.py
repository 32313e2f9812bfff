"""Restates a model in the terms of another format: scores as a merge list, a merge list as scores or ranks.

A counterpart is the nearest model that the format can hold. It need not give the same ids, so `convert` writes
one only after `prove` has said that it does.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from equivalence.analysis.scored_forming import MADE_UP, ScoredForest, latest_forest
from equivalence.errors import InexpressibleError
from equivalence.formats import vocab_txt
from equivalence.model import (
    AddedToken,
    Bpe,
    ByList,
    ByRank,
    Dialect,
    EntryType,
    Model,
    Origin,
    Pattern,
    ScoredBpe,
    Unigram,
    UnigramRules,
    decoders,
)
from equivalence.model.alphabet import BYTE_ENTRIES, MARKER
from equivalence.model.normalizers import Normalizer, Precompiled, Prepend, Replace, SentencePiece
from equivalence.reference import Reference
from equivalence.reference.normalize import normalize
from equivalence.reference.unigram import UnigramEncoder, float32

# Texts that tell SentencePiece's settings for spaces apart.
_SPACED = ("a", "a b", "a  b", " a", "a ")


def for_tokenizers(model: Model) -> Model:
    """The nearest model that a tokenizer.json can hold."""
    algorithm, added = model.algorithm, model.added_tokens
    if isinstance(algorithm, ScoredBpe):
        added += user_defined_as_added(model, algorithm)
        algorithm = scores_as_merges(algorithm)
    elif isinstance(algorithm, Unigram):
        scores, types = tuple(UnigramEncoder(algorithm).scores), (EntryType.NORMAL,) * len(algorithm.types)
        algorithm = replace(algorithm, scores=scores, types=types, rules=UnigramRules.TOKENIZERS)
    steps: list[Normalizer] = []
    for step in model.normalizers:
        if isinstance(step, SentencePiece):
            steps += [Precompiled(step.character_map)] * bool(step.character_map) + space_steps(step)
        else:
            steps.append(step)
    return replace(
        model,
        algorithm=algorithm,
        normalizers=tuple(steps),
        added_tokens=added,
        decoders=_plain_decoders(model),
        origin=Origin(),
    )


def for_sentencepiece(model: Model) -> Model:
    """The nearest model that a SentencePiece file can hold."""
    algorithm = model.algorithm
    if isinstance(algorithm, Bpe):
        algorithm = merges_as_scores(model)
    elif isinstance(algorithm, Unigram):
        scores, types = tuple(map(float32, algorithm.scores)), _types(model, algorithm.unknown_id)
        algorithm = replace(algorithm, scores=scores, types=types, rules=UnigramRules.SENTENCEPIECE)
    elif not isinstance(algorithm, ScoredBpe):
        raise InexpressibleError("SentencePiece has no such algorithm")
    step = replace(nearest_normalizer(model), user_defined=tuple(algorithm.texts_of(EntryType.USER_DEFINED)))
    decoder = decoders.SentencePiece(
        add_dummy_prefix=step.add_dummy_prefix, remove_extra_whitespaces=step.remove_extra_whitespaces
    )
    return Model(model.name, algorithm, normalizers=(step,), decoders=(decoder,))


def for_ranks(model: Model) -> Model:
    """The nearest model that merges by rank, as tiktoken does."""
    bpe, special_ids = model.as_bpe(), {token.id for token in model.added_tokens}
    ranks = {entry: i for entry, i in bpe.vocabulary.items() if i not in special_ids}
    if not bpe.byte_level or len(set(ranks.values())) < len(ranks):
        raise InexpressibleError("the vocabulary has no ranks")
    return replace(model, algorithm=Bpe(ranks, ByRank(), whole_piece_lookup=True), origin=Origin())


def for_tekken(model: Model) -> Model:
    """The nearest model that a tekken.json can hold. The ids below that of the first byte only decode."""
    ranked = for_ranks(model)
    first = ranked.vocabulary.get(b"\0", 0)
    names = {i: token.decode(errors="replace") for i, token in model.tokens.items() if i < first}
    names |= dict(model.control_tokens) | {token.id: token.content for token in model.added_tokens}
    ranks = {entry: i for entry, i in ranked.vocabulary.items() if i >= first}
    return replace(
        ranked,
        algorithm=replace(ranked.as_bpe(), vocabulary=ranks),
        added_tokens=(),
        prefix_ids=(),
        suffix_ids=(),
        control_tokens=tuple(sorted(names.items())),
    )


# By the name of the format.
COUNTERPARTS: dict[str, Callable[[Model], Model]] = {
    "tokenizer.json": for_tokenizers,
    "sentencepiece": for_sentencepiece,
    "tiktoken": for_ranks,
    "ttkb": for_ranks,
    "tekken": for_tekken,
    "vocab.txt": vocab_txt.as_read_back,
}


def space_steps(step: SentencePiece) -> list[Normalizer]:
    """SentencePiece's rules for spaces, as tokenizers' normalizers.

    They are exact, unless extra spaces are removed and either the dummy space is a suffix or a user-defined entry
    holds a space.
    """

    def replacing(regex: str, content: str) -> Replace:
        return Replace(Pattern(regex, Dialect.TOKENIZERS), content)

    steps: list[Normalizer] = []
    if step.remove_extra_whitespaces:
        steps += replacing(r"\A +", ""), replacing(" {2,}", " ")
    if step.add_dummy_prefix and not step.whitespace_as_suffix:
        steps.append(Prepend(step.marker))
    if step.escape_whitespaces:
        steps.append(Replace(Pattern(" ", Dialect.LITERAL), MARKER))
    if step.remove_extra_whitespaces:
        steps.append(replacing(step.marker + r"+\z", ""))
    if step.add_dummy_prefix and step.whitespace_as_suffix:
        steps.append(replacing(r"(?<=[\s\S])\z", step.marker))
    return steps


def user_defined_as_added(model: Model, scored: ScoredBpe) -> tuple[AddedToken, ...]:
    """The user-defined entries as added tokens. They are matched after the normalizers if those keep them all."""
    own = {token.content for token in model.added_tokens}
    texts = scored.texts_of(EntryType.USER_DEFINED)
    kept = all(normalize(model, text) == text for text in texts)
    return tuple(AddedToken(t, i, special=False, normalized=kept) for t, i in texts.items() if t not in own)


def scores_as_merges(scored: ScoredBpe) -> Bpe:
    """The merges that can fire, as a list in the order of their scores.

    Of entries with one score, the longer comes first: on a tie the leftmost pair merges, and that is the token
    that was just formed.
    """
    trees = sorted(latest_forest(scored).joined, key=lambda tree: (tree.rank, -len(tree.spelling), tree.id))
    pairs = ((tree.parts[0].id, tree.parts[1].id) for tree in trees)
    merges = tuple(
        (scored.entries[left], scored.entries[right]) for left, right in pairs if max(left, right) < MADE_UP
    )
    return Bpe(
        scored.vocabulary,
        ByList(merges),
        byte_level=False,
        unknown_token=None if scored.unknown_id is None else scored.entries[scored.unknown_id],
        fuse_unknown=True,
        byte_fallback=scored.byte_fallback,
    )


def merges_as_scores(model: Model) -> ScoredBpe:
    """The model's BPE with a score for each entry: minus the place of the merge that forms it.

    An entry that no merge forms becomes a control entry if merging by score would form it.
    """
    bpe = model.as_bpe()
    if bpe.byte_level or bpe.continuing_prefix or bpe.end_of_word_suffix:
        raise InexpressibleError("SentencePiece merges characters, and has no affixes")
    tokens = {token.id: token.content.encode() for token in model.added_tokens} | dict(bpe.tokens)
    if max(tokens, default=0) >= len(tokens):
        raise InexpressibleError("SentencePiece allows no gap between ids")
    places = {tree.id: place for place, tree in enumerate(latest_forest(bpe).joined, 1)}
    unknown_id = None if bpe.unknown_token is None else bpe.vocabulary.get(bpe.unknown_token)
    scored = ScoredBpe(
        tuple(tokens[token_id] for token_id in range(len(tokens))),
        tuple(-float(places.get(token_id, len(places) + 1)) for token_id in range(len(tokens))),
        _types(model, unknown_id, len(tokens)),
        unknown_id,
        bpe.byte_fallback,
    )
    extra = {tree.id for tree in ScoredForest(scored).joined} - places.keys()
    types = (EntryType.CONTROL if i in extra else kind for i, kind in enumerate(scored.types))
    return replace(scored, types=tuple(types))


def _types(model: Model, unknown_id: int | None, count: int | None = None) -> tuple[EntryType, ...]:
    """The type of each of the first `count` ids, judged by its entry's role. By default, of every entry."""
    algorithm = model.algorithm
    types = dict(enumerate(algorithm.types)) if isinstance(algorithm, Unigram) else {}
    if isinstance(algorithm, Bpe | Unigram) and algorithm.byte_fallback:
        types |= {model.vocabulary[name]: EntryType.BYTE for name in BYTE_ENTRIES if name in model.vocabulary}
    types |= {t.id: EntryType.CONTROL if t.special else EntryType.USER_DEFINED for t in model.added_tokens}
    return tuple(
        EntryType.UNKNOWN if token_id == unknown_id else types.get(token_id, EntryType.NORMAL)
        for token_id in range(count or len(model.tokens))
    )


def nearest_normalizer(model: Model) -> SentencePiece:
    """The normalizer with the model's character map that treats spaces most like the model's own steps."""
    maps = (step.character_map for step in model.normalizers if isinstance(step, SentencePiece | Precompiled))
    stored, reference = next(maps, b""), Reference(model)
    wanted = {text: "".join(reference.split(text)) for text in _SPACED}

    def agreements(step: SentencePiece) -> int:
        candidate = replace(model, normalizers=(step,))
        return sum(normalize(candidate, text) == pieces for text, pieces in wanted.items())

    flags = product((False, True), repeat=4)
    return max(
        (SentencePiece(stored, prefix, trims, marks, suffix) for prefix, trims, marks, suffix in flags),
        key=agreements,
    )


def _plain_decoders(model: Model) -> tuple[decoders.Decoder, ...] | None:
    """The model's decoders, with tokenizers' nearest steps in the place of SentencePiece's."""
    match model.decoders:
        case (decoders.SentencePiece() as step, *rest):
            strips = step.add_dummy_prefix or step.remove_extra_whitespaces
            return (
                decoders.Replace(Pattern(MARKER, Dialect.LITERAL), " "),
                *[decoders.ByteFallback()] * getattr(model.algorithm, "byte_fallback", False),
                decoders.Fuse(),
                *[decoders.Strip(" ", 1, 0)] * strips,
                *rest,
            )
    return model.decoders
