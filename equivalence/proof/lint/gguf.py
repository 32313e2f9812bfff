"""Rules about the keys of a GGUF, where llama.cpp falls back on a default or goes by a name."""

from collections.abc import Iterator
from dataclasses import replace

from equivalence.formats.gguf.metadata import NAME
from equivalence.formats.gguf.reader import strips_by_name
from equivalence.formats.source import quoted
from equivalence.model import EntryType, Model, Scored, Unigram, WordPiece
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.search import UNKNOWN_TEXTS
from equivalence.reference import Reference

# Tokens that only Phi-3 has together. Its tokenizer.json gives them `rstrip`.
_PHI_3_TOKENS = {"<|user|>", "<|assistant|>", "<|end|>", "<|placeholder1|>"}


def _settings(model: Model) -> dict[str, str]:
    """The keys of the model's file, or nothing if that is no GGUF."""
    return dict(model.origin.loader_settings) if model.origin.format == "gguf" else {}


@rule("default-pre")
def _default_pre(inspected: Inspected) -> Iterator[Defect]:
    """llama.cpp splits this file's text with its four default patterns, which nearly no model was trained with.
    Convert it again with a current converter. `equivalence convert SOURCE new.gguf` says which name is right.
    """
    settings = _settings(inspected.model)
    if settings.get("model") == "gpt2" and settings.get("pre", "") in ("", "default"):
        how = "is 'default'" if settings.get("pre") else "is missing"
        yield Defect(Level.ERROR, f"tokenizer.ggml.pre {how}", example="it's 2024")


@rule("default-unknown-id")
def _default_unknown_id(inspected: Inspected) -> Iterator[Defect]:
    """The file names no unknown token, so llama.cpp takes a fixed id for it. Set tokenizer.ggml.unknown_token_id."""
    model, settings = inspected.model, _settings(inspected.model)
    algorithm = model.algorithm
    if not settings or "unknown_token_id" in settings or not isinstance(algorithm, Unigram | WordPiece):
        return
    if (unknown_id := algorithm.unknown_id) is None:
        return  # The rule `no-unknown` reports that.
    token = model.tokens[unknown_id]
    of_that_type = isinstance(algorithm, Scored) and algorithm.types[unknown_id] is EntryType.UNKNOWN
    right = of_that_type or b"unk" in token.lower()
    yield Defect(
        Level.WARNING if right else Level.ERROR,
        f"a character that has no entry becomes {quoted(token)} (id {unknown_id}), by default",
        token,
        unknown_id,
        inspected.example(UNKNOWN_TEXTS, lambda text: inspected.gives(unknown_id, text)),
    )


@rule("flags-by-name")
def _flags_by_name(inspected: Inspected) -> Iterator[Defect]:
    """A GGUF has no place for `lstrip` and `rstrip`. llama.cpp sets them if general.name holds "phi-3", "phi3" or
    "modern-bert", so renaming the model changes its tokens. Keep that part in the name if the source has the flags,
    and leave it out if not.
    """
    model, settings = inspected.model, _settings(inspected.model)
    name = settings.get(NAME, "")
    tokens = model.added_tokens if settings else ()
    if flagged := [t for t in tokens if (t.lstrip or t.rstrip) and any(strips_by_name(name, t.content))]:
        plain = tuple(replace(token, lstrip=False, rstrip=False) for token in tokens)
        renamed, text = Reference(replace(model, added_tokens=plain)), f"a {flagged[-1].content}\na"
        example = inspected.example(
            [text], lambda t: renamed.encode(t, True) != inspected.reference.encode(t, True)
        )
        message = (
            f"{len(flagged):,} tokens take the whitespace beside them only because the name is {quoted(name)}"
        )
        yield Defect(Level.WARNING, message, example=example, special=True)
    elif _PHI_3_TOKENS.issubset(token.content for token in tokens):
        message = (
            f"the tokens are Phi-3's, but with the name {quoted(name)} they keep the whitespace after them"
        )
        yield Defect(Level.WARNING, message, example="<|user|>\nHi", special=True)
