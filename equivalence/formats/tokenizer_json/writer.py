"""Writes a model as a tokenizer.json in format "1.0"."""

from dataclasses import replace
from functools import partial
from typing import Any

from equivalence.collector import collector_paused
from equivalence.errors import InexpressibleError
from equivalence.formats.merge_modes import as_merge_list
from equivalence.formats.source import Source, quoted
from equivalence.formats.splits import can_be_piece, without_split_bytes
from equivalence.formats.stand_ins import spell_bpe, speller
from equivalence.formats.tokenizer_json.added_tokens import FLAGS, assigned_ids
from equivalence.formats.tokenizer_json.algorithms import write_algorithm
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.merges import written_merges
from equivalence.formats.tokenizer_json.post_processors import write_post_processor
from equivalence.formats.tokenizer_json.refusals import refused_by_1_0
from equivalence.formats.tokenizer_json.spelling import Spelling
from equivalence.formats.tokenizer_json.steps import DECODERS, NORMALIZERS, PRE_TOKENIZERS
from equivalence.model import AddedToken, Bpe, Dialect, Model, Pattern, Quirk, ScoredBpe, UnicodeVersions
from equivalence.model.alphabet import from_mixed_spelling
from equivalence.model.pre_tokenizers import ByteLevel
from equivalence.model.releases import UNICODE_0_23
from equivalence.patterns import translate


@collector_paused()
def document_of(model: Model) -> dict[str, Any]:
    """The JSON of the model. Raises InexpressibleError if the format cannot hold it."""
    steps = without_split_bytes(model.pre_tokenizers)
    if model.byte_level and not any(isinstance(step, ByteLevel) for step in steps):
        steps += (ByteLevel(),)
    model = replace(model, pre_tokenizers=steps)
    algorithm = model.algorithm
    if isinstance(algorithm, ScoredBpe):
        raise InexpressibleError("the model merges by score, and tokenizers only by a merge list")
    if isinstance(algorithm, Bpe):
        model = replace(model, algorithm=as_merge_list(model))
        written = _written_bpe(model.as_bpe())
    else:
        written = write_algorithm(algorithm)
    _add_control_tokens(model, written["vocab"])
    added_tokens = _keeping_their_ids(model, written["vocab"])
    respell = partial(_regex, version=model.unicode.regex)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {key: getattr(token, key) for key in ("id", "content", *FLAGS)} for token in added_tokens
        ],
        "normalizer": NORMALIZERS.write(model.normalizers, respell) if model.normalizers else None,
        "pre_tokenizer": PRE_TOKENIZERS.write(steps, respell) if steps else None,
        "post_processor": write_post_processor(model),
        "decoder": None if model.decoders is None else DECODERS.write(model.decoders, respell),
        "model": written,
    }


def _written_bpe(bpe: Bpe) -> dict[str, Any]:
    spell = speller(bpe)
    vocabulary, merges = spell_bpe(bpe)
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": None if bpe.unknown_token is None else spell(bpe.unknown_token),
        "continuing_subword_prefix": spell(bpe.continuing_prefix) or None,
        "end_of_word_suffix": spell(bpe.end_of_word_suffix) or None,
        "fuse_unk": bpe.fuse_unknown,
        "byte_fallback": bpe.byte_fallback,
        "ignore_merges": bpe.whole_piece_lookup,
        "vocab": vocabulary,
        "merges": written_merges(merges),
    }


def check_meaning(model: Model, document: dict[str, Any]) -> None:
    """Raises InexpressibleError unless the model has the rules that the file would get.

    Those are the rules of tokenizers 1.0, or of 0.23 if only that loads the file.
    """
    reasons = refused_by_1_0(JsonObject(Source(model.name, b""), "", document), Spelling())
    rules = (UNICODE_0_23, frozenset(Quirk)) if reasons else (UnicodeVersions(), frozenset())
    if (model.unicode, model.quirks) != rules:
        release = f"0.23 (1.0 refuses {reasons[0]})" if reasons else "1.0"
        raise InexpressibleError(
            f"the file would have the rules of tokenizers {release}, and the model has others"
        )


def _regex(pattern: Pattern, version: int) -> str:
    if pattern.dialect in (Dialect.TOKENIZERS, Dialect.ONIGURUMA):
        return pattern.source
    return translate(pattern, Dialect.TOKENIZERS, version).source


def _add_control_tokens(model: Model, vocabulary: dict[str, int]) -> None:
    """Makes each control token an entry that no text reaches, so that tokenizers can decode its id."""
    for token_id, name in model.control_tokens:
        spelling = model.spelling(name.encode())
        if _is_reached(model, spelling):
            raise InexpressibleError(f"ordinary text would reach the control token {quoted(name)}")
        vocabulary[spelling] = token_id


def _keeping_their_ids(model: Model, vocabulary: dict[str, int]) -> list[AddedToken]:
    """The added tokens, in an order in which tokenizers gives them the model's ids.

    tokenizers numbers added tokens itself. If no order works, they are also made entries of `vocabulary`.
    """
    wanted = {token.content: token.id for token in model.added_tokens}
    for tokens in (list(model.added_tokens), sorted(model.added_tokens, key=lambda token: token.id)):
        if assigned_ids([token.content for token in tokens], vocabulary) == wanted:
            return tokens
    if not isinstance(model.algorithm, Bpe):
        raise InexpressibleError("tokenizers would give the added tokens other ids")
    owners = {token_id: text for text, token_id in vocabulary.items()}
    for content, token_id in wanted.items():
        if content in vocabulary:
            obstacle = vocabulary[content] != token_id and f"it is already entry {vocabulary[content]}"
        elif owners.setdefault(token_id, content) != content:
            obstacle = f"{quoted(owners[token_id])} has that id too"
        else:
            obstacle = _is_reached(model, content) and "ordinary text would then reach it"
        if obstacle:
            raise InexpressibleError(
                f"the added token {quoted(content)} keeps its id {token_id} only as an entry, and {obstacle}"
            )
    vocabulary.update(wanted)
    return list(model.added_tokens)


def _is_reached(model: Model, content: str) -> bool:
    """Whether a new entry, which no merge forms, could be a symbol or be found by whole-piece lookup."""
    bpe = model.as_bpe()
    token = from_mixed_spelling(content) if bpe.byte_level else content.encode()
    bare = token.removeprefix(bpe.continuing_prefix).removesuffix(bpe.end_of_word_suffix)
    return (
        len(bare if bpe.byte_level else bare.decode()) <= 1
        or token in bpe.vocabulary
        or token == bpe.unknown_token
        or (bpe.byte_fallback and content.startswith("<0x"))
        or (bpe.whole_piece_lookup and can_be_piece(model, token))
    )
