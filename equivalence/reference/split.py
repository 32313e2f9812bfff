"""Pre-tokenizers: the steps that cut a segment into pieces. No token ever spans two pieces.

Each step cuts every piece of the step before it again, seeing that piece alone. Empty pieces vanish.
Most steps only cut, and are equal to some regex `Split`: `as_splits` defines those. The few that also
rewrite the text, or that no regex describes, are in `Splitter._cut`.
A new pre-tokenizer is a case in one of the two.
"""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from itertools import pairwise

from equivalence import patterns
from equivalence.model import Dialect, Model, Pattern, Quirk, UnicodeVersions
from equivalence.model import pre_tokenizers as steps
from equivalence.model.alphabet import from_mixed_spelling, from_stand_ins, to_stand_ins
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import Behavior, PrependScheme, PreTokenizer, Split
from equivalence.reference.added import Segment
from equivalence.reference.located import Located, prepend, spell_bytes, translate
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

_ASCII_SYMBOLS = CharSet.of("$+<=>^`|~")


@lru_cache(maxsize=256)
def as_splits(step: PreTokenizer, unicode: UnicodeVersions) -> tuple[Split, ...] | None:
    """The regex Splits that cut as this step does, or None. For ByteLevel, without its optional space."""
    match step:
        case Split():
            return (step,)
        case steps.ByteLevel(use_regex=use_regex):
            return (Split(GPT2),) if use_regex else ()
        case steps.Digits(individual):
            return (_digits(tables.category("N", unicode.digits), individual),)
        case steps.Punctuation(behavior):
            version = unicode.joining_punctuation if behavior in JOINING else unicode.punctuation
            punctuation = tables.category("P", version) | _ASCII_SYMBOLS
            return (Split(Pattern(class_source(punctuation)), behavior),)
        case steps.Whitespace():
            word = tables.word(unicode.words)
            runs = f"{class_source(word)}+|{class_source(SCALARS - word - tables.WHITE_SPACE)}+"
            return (Split(Pattern(runs), Behavior.REMOVED, invert=True),)
        case steps.WhitespaceSplit():
            return (Split(Pattern(r"\s+"), Behavior.REMOVED),)
        case steps.Bert():
            parts = (steps.WhitespaceSplit(), steps.Punctuation())
            return tuple(split for part in parts for split in as_splits(part, unicode) or ())
        case steps.CharDelimiter(delimiter):
            return (Split(Pattern(delimiter, Dialect.LITERAL), Behavior.REMOVED),)
        case _:
            return None


def _digits(digits: CharSet, individual: bool) -> Split:
    return Split(Pattern(class_source(digits) + ("" if individual else "+")))


def class_source(charset: CharSet) -> str:
    r"""A pattern that matches one member of the set: a to c gives `[\x{61}-\x{63}]`."""
    return "[" + "".join(rf"\x{{{first:X}}}-\x{{{last:X}}}" for first, last in charset.ranges()) + "]"


def split_text(step: Split, version: int, text: str) -> list[str]:
    """The pieces of a text under one Split. Each behaviour, with the pattern `-` on "-a--b-":

    Removed             a  b
    Isolated            -  a  -  -  b  -
    MergedWithPrevious  -  a-  -  b-        a delimiter joins what is before it, unless that is a delimiter
    MergedWithNext      -a  -  -b  -        the same, with what is after it
    Contiguous          -  a  --  b  -      neighbours of one kind join

    An empty match is a span like any other, until the empty pieces vanish at the end.
    """
    matches = patterns.matcher(step.pattern, version).spans(text)
    if step.behavior is Behavior.REMOVED and step.invert:
        return [text[start:end] for start, end in matches if start < end]
    # The matches and the gaps between them: the start and end of each, and whether it is a delimiter.
    spans: list[tuple[int, int, bool]] = []
    position = 0
    for start, end in matches:
        if position < start:
            spans.append((position, start, step.invert))
        spans.append((start, end, not step.invert))
        position = end
    if position < len(text):
        spans.append((position, len(text), step.invert))
    if step.behavior in (Behavior.REMOVED, Behavior.ISOLATED):
        keep = step.behavior is Behavior.ISOLATED
        return [text[start:end] for start, end, delimiter in spans if start < end and (keep or not delimiter)]
    joining = JOINING[step.behavior]
    return _pieces(
        text, [0, *(after[0] for before, after in pairwise(spans) if (before[2], after[2]) not in joining)]
    )


# Which neighbours join, by whether each of the two is a delimiter.
JOINING = {
    Behavior.MERGED_WITH_PREVIOUS: {(False, True)},
    Behavior.MERGED_WITH_NEXT: {(True, False)},
    Behavior.CONTIGUOUS: {(False, False), (True, True)},
}


def _pieces(text: str, starts: Iterable[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise((*starts, len(text))) if start < end]


def _cut_before(characters: str, text: str) -> list[str]:
    return _pieces(text, [0, *(at for at, character in enumerate(text) if character in characters)])


def _starting_with(prefix: str, text: str) -> str:
    return text if text.startswith(prefix) else prepend(text, prefix)


def _metaspace(step: steps.Metaspace, text: str, *, first: bool) -> list[str]:
    """Replaces spaces with the marker, puts one in front unless it is there, and starts a piece at each marker."""
    text = translate(text, {ord(" "): step.marker})
    if step.prepend is PrependScheme.ALWAYS or (step.prepend is PrependScheme.FIRST and first):
        text = _starting_with(step.marker, text)
    return _cut_before(step.marker, text) if step.split else [text]


def _by_script(version: int, text: str) -> list[str]:
    """Starts a piece wherever the script changes.

    A character of no script joins the piece before it. At the start of the text, it is dropped.
    """
    edges, names = _script_ranges(version)
    starts, current = [], None
    for at, character in enumerate(text):
        name = names[bisect_right(edges, ord(character))]
        if name and name != current:
            starts.append(at)
            current = name
    return _pieces(text, starts)


@cache
def script_classes(version: int) -> dict[str, CharSet]:
    """The characters of each script, as UnicodeScripts sees them: Japanese is one script, and the space has none."""
    scripts = dict(tables.scripts(version))
    scripts["Han"] |= scripts.pop("Hiragana") | scripts.pop("Katakana") | CharSet.of("\u30fc")
    scripts["Common"] -= CharSet.of(" \u30fc")
    return scripts


@cache
def _script_ranges(version: int) -> tuple[list[int], list[str | None]]:
    edges: list[int] = []
    names: list[str | None] = [None]
    ranges = ((*span, name) for name, members in script_classes(version).items() for span in members.ranges())
    for first, last, name in sorted(ranges):
        edges += (first, last + 1)
        names += (name, None)
    return edges, names


# ByteLevel is three steps in one: an optional space, an optional Split, and the change to stand-ins.
PREFIX_SPACE = steps.ByteLevel(add_prefix_space=True)
SPELL_BYTES = steps.ByteLevel()


class Splitter:
    """Cuts a segment into pieces by a model's pre-tokenizers."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def split(self, segment: Segment) -> list[bytes]:
        """The pieces of a segment, as the bytes that are merged."""
        plan = self.plan
        if self._model.byte_level and plan[-1:] == [SPELL_BYTES]:
            # Spelling the bytes as stand-ins only to read them back would change nothing.
            return list(map(str.encode, self._run(plan[:-1], segment)))
        return self.split_plainly(segment)

    def split_plainly(self, segment: Segment) -> list[bytes]:
        """The same pieces as `split`, without its shortcut."""
        return list(map(self.bytes_of, self.texts(segment)))

    def texts(self, segment: Segment) -> list[str]:
        """The pieces as the last step leaves them: after ByteLevel, in stand-ins."""
        return self._run(self.plan, segment)

    def bytes_of(self, text: str) -> bytes:
        """The bytes that are merged for one of the pieces that `texts` gives."""
        return (from_stand_ins(text) or from_mixed_spelling(text)) if self._reads_stand_ins else text.encode()

    @cached_property
    def _reads_stand_ins(self) -> bool:
        return self._model.byte_level and SPELL_BYTES in self.plan

    @cached_property
    def plan(self) -> list[PreTokenizer]:
        """The model's steps, each broken into the simplest ones."""
        model = self._model
        plan: list[PreTokenizer] = []
        for step in model.pre_tokenizers:
            splits = as_splits(step, model.unicode)
            spelled = SPELL_BYTES in plan
            match step:
                case steps.ByteLevel(add_prefix_space):
                    plan += (*[PREFIX_SPACE] * add_prefix_space, *(splits or ()), SPELL_BYTES)
                case steps.SplitBytes():
                    plan += (step,) if spelled else (SPELL_BYTES, step)
                case steps.Digits(individual) if spelled and Quirk.STAND_INS_ARE_DIGITS not in model.quirks:
                    plan.append(_digits(CharSet.of("0123456789"), individual))
                case _:
                    plan += (step,) if splits is None else splits
        return plan

    def _run(self, plan: list[PreTokenizer], segment: Segment) -> list[str]:
        pieces = [segment.text] if segment.text else []
        for step in plan:
            incoming, pieces = pieces, []
            for index, piece in enumerate(incoming):
                pieces += self._cut(step, piece, first=segment.leading and not index)
        return pieces

    def _cut(self, step: PreTokenizer, text: str, *, first: bool) -> list[str]:
        model = self._model
        match step:
            case Split():
                return split_text(step, model.unicode.regex, text)
            case steps.ByteLevel(add_prefix_space):
                return [_starting_with(" ", text) if add_prefix_space else spell_bytes(text)]
            case steps.Metaspace():
                # `Cutter` passes located text whenever this rule can apply.
                if Quirk.FIRST_MEANS_OFFSET_ZERO in model.quirks and isinstance(text, Located):
                    first = text.origins[0][0] == 0
                return _metaspace(step, text, first=first)
            case steps.FixedLength(length):
                return _pieces(text, range(0, len(text), length or len(text)))
            case steps.UnicodeScripts():
                return _by_script(model.unicode.scripts, text)
            case steps.SplitBytes(split_bytes):
                return _cut_before(to_stand_ins(split_bytes), text)
            case _:
                raise AssertionError(f"{step} has no rule, here or in as_splits")
