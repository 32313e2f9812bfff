"""Rules about the split and its patterns."""

from collections.abc import Iterator
from dataclasses import replace

from equivalence.errors import InexpressibleError, PatternError
from equivalence.formats.source import quoted
from equivalence.model import Dialect, Model, Pattern
from equivalence.model.normalizers import Replace
from equivalence.model.pre_tokenizers import Behavior, Split, WhitespaceSplit
from equivalence.patterns import parse
from equivalence.proof import search
from equivalence.proof.lint.rules import Defect, Inspected, Level, rule
from equivalence.proof.splits import compare_splits, dropped_text
from equivalence.reference import Reference
from equivalence.reference.normalize import SPACES, normalize

# The dialects in which published patterns are meant to be run.
_READERS = {
    Dialect.TIKTOKEN: "tiktoken",
    Dialect.TOKENIZERS: "tokenizers 1.0",
    Dialect.ONIGURUMA: "tokenizers 0.23",
    Dialect.PYTHON: "Python's regex",
}


@rule("dropped-text")
def _dropped_text(inspected: Inspected) -> Iterator[Defect]:
    """The split drops this text, so it gets no ids. If that is not intended, make the pattern match it."""
    model = inspected.model
    removing = [
        step for step in model.pre_tokenizers if isinstance(step, Split) and step.behavior is Behavior.REMOVED
    ]
    texts: list[str] = []
    obstacles = []
    for step in removing:
        try:
            texts += _dropped_by(model, step)
        except InexpressibleError as error:
            obstacles.append(error)
    lost = {text: _lost(model, text) for text in (*texts, *search.CHARACTERS)}
    visible = next((text for text, characters in lost.items() if characters.strip(SPACES)), None)
    example = visible or next((text for text, characters in lost.items() if characters), None)
    # A model that marks its words has no need of the spaces between them.
    needs_spaces = model.byte_level and not model.as_bpe().has_affixes
    is_error = example is not None and any(step.invert for step in removing) and (visible or needs_spaces)
    if example is not None:
        level = Level.ERROR if is_error else Level.WARNING
        yield Defect(level, f"{quoted(lost[example])} is dropped", example=example)
    if obstacles and not is_error:
        raise obstacles[0]


def _dropped_by(model: Model, step: Split) -> list[str]:
    """A text from which the step drops something, and if possible one from which it drops more than whitespace."""
    text = dropped_text(replace(model, pre_tokenizers=(step,)))
    if text is None:
        return []
    keeping = replace(step, behavior=Behavior.ISOLATED)
    verdict = compare_splits(
        *(replace(model, pre_tokenizers=(first, WhitespaceSplit())) for first in (step, keeping))
    )
    return [text, verdict.text or text]


def _lost(model: Model, text: str) -> str:
    """The characters of the normalized text that are in no piece."""
    text = normalize(model, text)
    spans = Reference(replace(model, normalizers=(), added_tokens=())).spans(text)
    kept = {at for span in spans for at in range(span.char_start, span.char_end)}
    return "".join(character for at, character in enumerate(text) if at not in kept)


@rule("dialect", only_warns=True)
def _dialect(inspected: Inspected) -> Iterator[Defect]:
    """Another engine reads this pattern differently, and cuts text in other places. `equivalence convert`
    translates it.
    """
    model = inspected.model
    replaced = (
        Split(step.pattern, Behavior.REMOVED) for step in model.normalizers if isinstance(step, Replace)
    )
    for step in (*replaced, *model.pre_tokenizers):
        if isinstance(step, Split) and step.pattern.dialect is not Dialect.LITERAL:
            alone = replace(model, pre_tokenizers=(step,), normalizers=(), added_tokens=())
            yield from _other_readings(alone, step)


def _other_readings(model: Model, step: Split) -> Iterator[Defect]:
    readers: dict[tuple[str, str], list[str]] = {}
    source = step.pattern.source
    name = f"/{source}/" if len(source) <= 30 else f"/{source[:24]}.../"
    own = parse(step.pattern, model.unicode.regex)
    for dialect, reader in _READERS.items():
        pattern = Pattern(source, dialect)
        try:
            if parse(pattern, model.unicode.regex) == own:
                continue
        except PatternError:
            continue  # That engine refuses the pattern, so it cannot misread it.
        other = replace(model, pre_tokenizers=(replace(step, pattern=pattern),))
        verdict = compare_splits(model, other)
        if verdict.equal is None:
            raise InexpressibleError(verdict.reason)
        if verdict.text is not None:
            theirs, ours = (
                " ".join(map(quoted, Reference(m).split(verdict.text))) or "nothing" for m in (other, model)
            )
            readers.setdefault((verdict.text, f"{theirs}, not {ours}"), []).append(reader)
    for (text, pieces), names in readers.items():
        message = f"in {' and '.join(names)}, the pattern {name} gives {pieces}"
        yield Defect(Level.WARNING, message, example=text)
