"""Faults of transformers' slow tokenizers, which are written in Python, as of release 4.57.

Several concern the *named* special tokens: those that tokenizer_config.json gives a role, such as `eos_token`. A slow
tokenizer treats them in another way than its other added tokens.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from equivalence.core.answer import Answer, Text
from equivalence.core.case import Case, Decode, Encode, RoundTrip
from equivalence.core.stage import Stage
from equivalence.faults.catalogue.character_maps import with_normalizers
from equivalence.faults.fault import Evidence, Hook, Parameters, Witness, fault, one_of
from equivalence.model import AddedToken, EntryType, Model, Pattern, WordPiece, decoders, normalizers
from equivalence.model.alphabet import MARKER
from equivalence.reference import Reference, Segment, Stages, sentencepiece
from equivalence.reference.normalize import normalize

_USE_FAST = (
    "Use the fast tokenizer, or check with `--oracle` if the slow one's behaviour is the one that you want."
)
# Of a model's added tokens, this many are asked about to guess which are named.
_MOST_ASKED = 300


def _tokens_where(
    evidence: Evidence, case_of: Callable[[AddedToken], Case], holds: Callable[[AddedToken, Answer], bool]
) -> list[str]:
    """The texts of the added tokens for which the subject's answer to a case is as `holds` says."""
    tokens = evidence.model.added_tokens[:_MOST_ASKED]
    answers = evidence.ask(list(map(case_of, tokens)))
    return [token.content for token, answer in zip(tokens, answers, strict=True) if holds(token, answer)]


def _marks_spaces(model: Model) -> bool:
    return not model.byte_level and MARKER.encode() in model.vocabulary


@fault(
    Stage.SPECIAL,
    Hook.STAGES,
    fix="Strip only the 25 characters of Unicode's White_Space property. `str.strip` takes four more.",
    witness=Witness("tiny-added", "<right>\x1c", op=Encode(special=True)),
    guess=lambda evidence: [{}] if re.search("[\x1c-\x1f]", evidence.text) else [],
)
def strip_python_whitespace(stages: Stages, model: Model) -> Stages:
    """`lstrip` and `rstrip` take Python's whitespace, which includes U+001C to U+001F."""

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        for token in model.added_tokens:
            if (token.lstrip or token.rstrip) and (special or not token.special) and token.content in text:
                first, *parts = text.split(token.content)
                *parts, last = [first, *(part.lstrip() if token.rstrip else part for part in parts)]
                text = token.content.join(
                    [*(part.rstrip() if token.lstrip else part for part in parts), last]
                )
        return stages.cut(text, special)

    return replace(stages, cut=cut)


@fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix=_USE_FAST,
    witness=Witness("tiny-added", f"<right>{MARKER}", op=Encode(special=True)),
    guess=lambda evidence: [{}] if MARKER in evidence.text else [],
)
def marker_read_as_space(stages: Stages, _: Model) -> Stages:
    """A U+2581 in the text becomes a space before added tokens are cut out, so `lstrip` and `rstrip` take it."""
    return replace(stages, cut=lambda text, special: stages.cut(text.replace(MARKER, " "), special))


def _guess_unmarked(evidence: Evidence) -> Iterator[Parameters]:
    starts = tuple(token.content for token in evidence.model.added_tokens)
    if _marks_spaces(evidence.model) and evidence.case.special and evidence.text.startswith(starts):
        alone = Encode(special=True)
        yield {
            "named": _tokens_where(evidence, lambda t: Case(t.content, alone), lambda t, ids: ids == [t.id])
        }


@fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix=_USE_FAST,
    detail=lambda _, named: f"The exceptions are {', '.join(named[:8])}." * bool(named),
    witness=Witness("llama2", "</s>", {"named": ["<s>"]}, op=Encode(special=True)),
    guess=_guess_unmarked,
)
def marker_before_first_added_token(stages: Stages, _: Model, named: list[str]) -> Stages:
    """The word-start marker is put before the text even if that starts with an added token, and is then a token of
    its own."""

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        parts = stages.cut(text, special)
        marked = parts and isinstance(parts[0], AddedToken) and parts[0].content not in named
        return [Segment(MARKER, True), *parts] if marked else parts

    return replace(stages, cut=cut)


@fault(
    Stage.SPECIAL,
    Hook.ANSWER,
    fix="Add the suffix tokens whatever the text ends with.",
    witness=Witness("xlm-r-style", "a</s>", op=Encode(special=True, wrap=True)),
)
def suffix_not_repeated(answer: list[int], case: Case, reference: Reference) -> list[int]:
    """The end-of-text token is not added to a text that already ends with it, as in T5's slow tokenizer."""
    suffix = list(reference.model.suffix_ids)
    own = answer[len(reference.model.prefix_ids) :]
    repeated = (
        suffix and isinstance(case.op, Encode) and case.op.wrap and own[-2 * len(suffix) :] == suffix * 2
    )
    return answer[: -len(suffix)] if repeated else answer


def _guess_named_by_decoding(evidence: Evidence) -> Iterator[Parameters]:
    if _marks_spaces(evidence.model):
        word = tuple(evidence.facts.reference.encode("a")[-1:])
        named = _tokens_where(
            evidence,
            lambda token: Case((*word, token.id, *word), Decode()),
            lambda token, answer: isinstance(answer, Text) and f" {token.content} " not in answer.text,
        )
        yield from ({"rules": rules, "named": named} for rules in ("Llama", "legacy Llama", "T5"))


@fault(
    Stage.DECODE,
    Hook.STAGES,
    fix=_USE_FAST,
    witness=Witness("llama2", "a</s>", {"rules": "Llama", "named": ["<s>"]}, op=RoundTrip(special=True)),
    guess=_guess_named_by_decoding,
)
def decoded_in_stretches(stages: Stages, model: Model, rules: str, named: list[str]) -> Stages:
    """sentencepiece decodes each stretch between added tokens on its own, and spaces are put back by the rules of the
    slow {rules} tokenizer. So spaces beside an added or unknown token appear, vanish or move."""
    if not _marks_spaces(model):
        return stages
    added, reference = {token.id: token.content for token in model.added_tokens}, Reference(model)

    def spelled(token_id: int) -> tuple[str, EntryType]:
        if token_id in added:
            return added[token_id], EntryType.CONTROL
        kind = EntryType.BYTE if reference.is_byte_token(token_id) else EntryType.NORMAL
        return model.tokens.get(token_id, b"").decode(errors="replace"), kind

    def decode(ids: Iterable[int]) -> str:
        parts = []
        for apart, run in groupby(ids, lambda token_id: token_id in added and added[token_id] not in named):
            tokens = list(map(spelled, run))
            parts += [text for text, _ in tokens] if apart else [_with_named_tokens(tokens, rules)]
        return " ".join(filter(None, parts))

    return replace(stages, decode=decode)


def _with_named_tokens(tokens: Sequence[tuple[str, EntryType]], rules: str) -> str:
    """The text of ordinary tokens and named special ones. Those have the control type here."""
    step = decoders.SentencePiece(add_dummy_prefix=rules != "Llama", remove_extra_whitespaces=rules == "T5")
    text, after_named = "", False
    stretch: list[tuple[str, EntryType]] = []
    for place, (spelling, kind) in enumerate(tokens):
        if kind is EntryType.CONTROL:
            # This space goes before the stretch, and not between it and the token.
            space = not after_named and (rules == "T5" or (rules == "legacy Llama" and place > 0))
            text += " " * space + "".join(sentencepiece.decode(step, stretch)) + spelling
            stretch = []
        else:
            text += " " * (rules != "T5" and after_named and place == 1 and not spelling.startswith(MARKER))
            stretch.append((spelling if place else spelling.removeprefix(MARKER), kind))
        after_named = kind is EntryType.CONTROL
    text += "".join(sentencepiece.decode(step, stretch))
    return text.strip() if rules == "T5" else text


def _guess_not_skipped(evidence: Evidence) -> Iterator[Parameters]:
    if evidence.case.skip_special and (
        named := _tokens_where(
            evidence, lambda t: Case((t.id,), Decode(True)), lambda _, answer: answer == Text("")
        )
    ):
        yield {"named": named}


@fault(
    Stage.DECODE,
    Hook.ANSWER,
    fix="Skip every token that is marked `special`. For a slow tokenizer, list them in `additional_special_tokens`.",
    witness=Witness("llama2", (2, 1, 0), {"named": ["<unk>"]}, op=Decode(skip_special=True)),
    guess=_guess_not_skipped,
)
def only_named_tokens_skipped(answer: Text, case: Case, reference: Reference, named: list[str]) -> Text:
    """Skipping special tokens leaves out only some of them, such as those that the configuration names."""
    skipped = {token.id for token in reference.model.added_tokens if token.content in named}
    return Text(reference.decode([i for i in case.ids if i not in skipped])) if case.skip_special else answer


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix=_USE_FAST,
    witness=Witness("bert-style", "a\u0378", {"version": 15}),
    guess=one_of("version", (14, 15, 16, 13, 17)),
    only_for=WordPiece,
)
def bert_cleaning_by_python(model: Model, version: int) -> Model:
    """BERT's normalizer and split go by the categories of Unicode {version}, as Python has them, and
    unassigned characters are deleted like control characters."""

    def steps_for(bert: normalizers.Bert) -> Iterator[normalizers.Normalizer]:
        if bert.clean_text:
            yield normalizers.Replace(Pattern(r"[\p{Cf}\p{Cn}]"), "")
        yield replace(bert, strip_accents=False)
        if bert.strip_accents:
            yield normalizers.Normalize(normalizers.NormalForm.NFD)
            yield normalizers.Replace(Pattern(r"\p{Mn}"), "")

    if not any(isinstance(step, normalizers.Bert) for step in model.normalizers):
        return model
    versions = dict.fromkeys(("regex", "punctuation", "lowercase", "normal_forms"), version)
    return replace(
        with_normalizers(model, normalizers.Bert, steps_for), unicode=replace(model.unicode, **versions)
    )


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix=_USE_FAST,
    witness=Witness("bert-style", "\U0002b820a"),
    only_for=WordPiece,
)
def all_of_extension_e_padded(model: Model) -> Model:
    """U+2B820 to U+2B91F are set apart like other Chinese characters, as in BERT's own code. The list in tokenizers
    starts that block at U+2B920."""
    edges = normalizers.Replace(Pattern(r"(?=[\x{2B820}-\x{2B91F}])|(?<=[\x{2B820}-\x{2B91F}])"), " ")
    return with_normalizers(model, normalizers.Bert, lambda bert: [bert, *[edges] * bert.pad_chinese])


@fault(
    Stage.NORMALIZE,
    Hook.MODEL,
    fix=_USE_FAST,
    witness=Witness("fixtures/engines/witnesses/cased.gguf", "a\u1fef"),
    only_for=WordPiece,
)
def composed_after_cleaning(model: Model) -> Model:
    """The text is normalized to NFC after control characters are removed, which the model does not ask for."""
    composition = normalizers.Normalize(normalizers.NormalForm.NFC)
    return with_normalizers(
        model, normalizers.Bert, lambda bert: [bert, *[composition] * (not bert.strip_accents)]
    )


@fault(
    Stage.SPECIAL,
    Hook.STAGES,
    fix="Cut the added tokens out before lowercasing.",
    witness=Witness("clip", "<|ENDOFTEXT|>", op=Encode(special=True)),
    guess=lambda evidence: [{}] if evidence.text != evidence.text.lower() else [],
)
def lowercased_before_added_tokens(stages: Stages, model: Model) -> Stages:
    """The text is lowercased before added tokens are looked for, so a token in lower case is also found in capitals."""
    if not model.added_tokens or normalize(model, "A") != normalize(model, "a"):
        return stages
    exact = "|".join(re.escape(token.content) for token in model.added_tokens)
    capitals = re.compile(f"({exact})|[A-Z]")

    def cut(text: str, special: bool) -> list[Segment | AddedToken]:
        return stages.cut(capitals.sub(lambda match: match[1] or match[0].lower(), text), special)

    return replace(stages, cut=cut)
