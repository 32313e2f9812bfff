"""Faults that put characters in the wrong class."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace

from more_itertools import map_reduce

from equivalence.core.case import Case
from equivalence.core.stage import Stage
from equivalence.faults.affected import class_sentences, confusion
from equivalence.faults.fault import Applied, Evidence, Fault, Hook, Parameters, Witness, fault
from equivalence.faults.simulation import Simulation
from equivalence.inputs.derived.classes import LOOK_ALIKES
from equivalence.model import Model, UnicodeVersions
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

Moves = Mapping[str, CharSet]

# One member of each class, chosen so that no pattern names it on its own.
SYMBOL, SPACE, CASELESS, LOWER = "\xa4", "\t", "\u05d0", "\xe9"

_NOT_ASCII = SCALARS - CharSet((0, 0x80))
_ASTRAL = SCALARS - CharSet((0, 0x10000))
_MOST_SUSPECTS = 20_000
_MOST_OTHERS = 400


def _category(model: Model, name: str) -> CharSet:
    return tables.category(name, model.unicode.regex)


def _class_fault(
    witness: Witness, fix: str, link: str | None = None
) -> Callable[[Callable[[Model], Moves]], Fault]:
    """Returns a decorator for a fault that moves fixed characters to another class.

    The fault is tried only on a text that contains one of those characters.
    """

    def define(moves: Callable[[Model], Moves]) -> Fault:
        def guess(evidence: Evidence) -> list[Parameters]:
            moved = moves(evidence.model).values()
            return [{}] if any(c in characters for c in set(evidence.text) for characters in moved) else []

        def detail(model: Model) -> str:
            return class_sentences(model, moves(model))

        decorate = fault(
            Stage.SPLIT, Hook.CLASSES, fix=fix, detail=detail, witness=witness, link=link, guess=guess
        )
        return decorate(moves)

    return define


@_class_fault(
    Witness("cl100k", "a'\u017fa"),
    "Fold case by Unicode's simple folding: in a contraction, accept U+017F wherever `s` is accepted.",
)
def long_s_not_folded(_: Model) -> Moves:
    """The long s, U+017F, is not treated as an `s` in the case-insensitive contractions."""
    return {LOWER: CharSet.of("\u017f")}


@_class_fault(
    Witness("cl100k", "\ufeff's"), r"Write `\p{White_Space}` for `\s`, and `\P{White_Space}` for `\S`."
)
def javascript_whitespace(_: Model) -> Moves:
    r"""`\s` has JavaScript's meaning, which includes U+FEFF and leaves out U+0085."""
    return {SYMBOL: CharSet.of("\x85"), SPACE: CharSet.of("\ufeff")}


_WHITE_SPACE_FIX = "Use the 25 characters of Unicode's White_Space property."


@_class_fault(
    Witness("cl100k", "\u3000's"), _WHITE_SPACE_FIX, "https://github.com/knuddelsgmbh/jtokkit/issues/33"
)
def ascii_whitespace(_: Model) -> Moves:
    r"""`\s` matches only ASCII, as in Java and PCRE without their Unicode flags."""
    return {SYMBOL: tables.WHITE_SPACE & _NOT_ASCII}


@_class_fault(Witness("cl100k", "\x0b's"), _WHITE_SPACE_FIX)
def re2_whitespace(_: Model) -> Moves:
    r"""`\s` matches only space, tab, LF, FF and CR, as in RE2 and Go. The vertical tab is left out too."""
    return {SYMBOL: tables.WHITE_SPACE - CharSet.of(" \t\n\f\r")}


@_class_fault(Witness("cl100k", "\x0c's"), _WHITE_SPACE_FIX)
def four_whitespace_characters(_: Model) -> Moves:
    """The vertical tab and the form feed are not treated as whitespace."""
    return {SYMBOL: CharSet.of("\x0b\x0c")}


@_class_fault(Witness("cl100k", "\x1c's"), _WHITE_SPACE_FIX)
def python_whitespace(_: Model) -> Moves:
    """Whitespace is tested as by Python's `str.isspace`, which includes the separators U+001C to U+001F."""
    return {SPACE: CharSet.of("\x1c\x1d\x1e\x1f")}


@_class_fault(Witness("cl100k", "\xa0's"), _WHITE_SPACE_FIX)
def java_whitespace(_: Model) -> Moves:
    """Whitespace is tested as by Java's `Character.isWhitespace`.

    That includes U+001C to U+001F and leaves out U+0085 and the no-break spaces.
    """
    return {SPACE: CharSet.of("\x1c\x1d\x1e\x1f"), SYMBOL: CharSet.of("\x85\xa0\u2007\u202f")}


@_class_fault(Witness("cl100k", "\u0663's"), "Use general category N: Nd, Nl and No in every script.")
def ascii_digits(model: Model) -> Moves:
    """Only 0 to 9 count as numbers."""
    return {SYMBOL: _category(model, "N") & _NOT_ASCII}


@_class_fault(Witness("cl100k", "\xbd's"), r"Use `\p{N}`, not `\d` or an `isDigit` function.")
def decimal_digits_only(model: Model) -> Moves:
    """Only decimal digits count as numbers: fractions, superscripts and Roman numerals do not."""
    return {SYMBOL: _category(model, "N") - _category(model, "Nd")}


@_class_fault(Witness("cl100k", "\xe9's"), "Use general category L.")
def ascii_letters(model: Model) -> Moves:
    """Only A to Z and a to z count as letters."""
    return {SYMBOL: _category(model, "L") & _NOT_ASCII}


@_class_fault(
    Witness("cl100k", "\u20ac's"), "Decode the UTF-8, and look up each character's general category."
)
def non_ascii_is_letter(_: Model) -> Moves:
    """Every character outside ASCII counts as a letter, as in a lexer that works on bytes."""
    return {CASELESS: _NOT_ASCII}


@_class_fault(Witness("cl100k", "\u093e's"), "Use general category L, not `is_alphabetic` or `isalpha`.")
def alphabetic_is_letter(model: Model) -> Moves:
    """Letters are tested by the Alphabetic property, which includes vowel signs and circled letters."""
    alphabetic = tables.binary_property("Alphabetic", model.unicode.regex)
    return {CASELESS: alphabetic - _category(model, "L")}


@_class_fault(Witness("cl100k", "\u0301's"), r"Keep `\p{M}` out of `\p{L}`, and do not split by grapheme.")
def marks_are_letters(model: Model) -> Moves:
    """Combining marks count as letters."""
    return {CASELESS: _category(model, "M")}


@_class_fault(Witness("o200k", "\u0301's"), r"Put `\p{M}` in both of the pattern's letter classes.")
def marks_are_symbols(model: Model) -> Moves:
    """Combining marks count as punctuation, though the pattern joins them to letters."""
    return {SYMBOL: _category(model, "M")}


@_class_fault(Witness("o200k", " \u01c5B'S\u01c5A"), r"Put `\p{Lt}` with `\p{Lu}`.")
def titlecase_is_lowercase(model: Model) -> Moves:
    """Title-case letters, such as U+01C5, count as lower case."""
    return {LOWER: _category(model, "Lt")}


@_class_fault(Witness("o200k", "\u4e2dAa"), r"Put `\p{Lm}` and `\p{Lo}` in the upper-case class as well.")
def caseless_is_lowercase(model: Model) -> Moves:
    """Letters without case, such as Chinese, count as lower case only."""
    return {LOWER: _category(model, "Lo") | _category(model, "Lm")}


@_class_fault(Witness("o200k", "a\xc9a"), "Test case by general category, for every script.")
def case_is_ascii_only(model: Model) -> Moves:
    """Letters outside ASCII count as both upper and lower case."""
    return {CASELESS: _category(model, "L") & _NOT_ASCII}


@_class_fault(
    Witness("cl100k", "\U00020bb7's"),
    "Match by code point: join surrogate pairs, or switch on the regex engine's Unicode mode.",
    "https://github.com/CyrilB1531/lodestar/commit/1b6f701e3b2ad955528a14b1e8788710e2a1d592",
)
def utf16_units(_: Model) -> Moves:
    """The split runs on UTF-16 code units, so letters and numbers above U+FFFF count as punctuation."""
    return {SYMBOL: _ASTRAL}


@_class_fault(Witness("cl100k", "a\u2019sa"), "Only U+0027 starts a contraction.")
def curly_apostrophe(_: Model) -> Moves:
    """The typographic apostrophe, U+2019, starts a contraction."""
    return {"'": CharSet.of("\u2019")}


@_class_fault(Witness("cl100k", "_'s"), r"Use `\p{L}`, not `\w`.")
def underscore_is_letter(_: Model) -> Moves:
    """The underscore counts as a letter."""
    return {"x": CharSet.of("_")}


_STAGE_OF_TABLE = {
    **dict.fromkeys(("normal_forms", "lowercase", "accents"), Stage.NORMALIZE),
    **dict.fromkeys(("single_word_letters", "single_word_marks"), Stage.SPECIAL),
}


def _other_versions(evidence: Evidence) -> Iterator[Parameters]:
    """Guesses each Unicode version for each table, the versions nearest to the model's first."""
    model = evidence.model
    steps = {type(step).__name__ for step in (*model.normalizers, *model.pre_tokenizers)}
    for table in (field.name for field in fields(UnicodeVersions)):
        current = getattr(model.unicode, table)
        # ASCII is the same in every version. A model with only patterns uses only the regex table.
        if (
            not evidence.text.isascii()
            and len(evidence.text) < 200
            and (table == "regex" or steps - {"Split", "ByteLevel"})
        ):
            for version in sorted(tables.VERSIONS, key=lambda version: abs(version - current))[1:]:
                yield {"table": table, "version": version}


def _version_fix(model: Model, table: str, version: int) -> str:
    right = getattr(model.unicode, table)
    user = "This model's own engine uses"
    if right == getattr(UnicodeVersions(), table):
        user = "tiktoken 0.14 and tokenizers 1.0 use" if table == "regex" else "tokenizers 1.0 uses"
    return f"The subject's tables are those of Unicode {version}. {user} Unicode {right}: use that version."


@fault(
    Stage.SPLIT,
    Hook.MODEL,
    fix=_version_fix,
    witness=Witness("cl100k", "\u088f's", {"table": "regex", "version": 17}),
    link="https://github.com/marcelroed/gigatoken/issues/37",
    guess=_other_versions,
    stage_for=lambda parameters: _STAGE_OF_TABLE.get(parameters["table"], Stage.SPLIT),
)
def unicode_version(model: Model, table: str, version: int) -> Model:
    """The {table} tables come from Unicode {version}."""
    return replace(model, unicode=replace(model.unicode, **{table: version}))


def _moves(taken_for: dict[str, list[str]]) -> Moves:
    return {
        next(iter(CharSet.of_labels([like]))): CharSet.of_labels(labels) for like, labels in taken_for.items()
    }


def _label(character: str) -> str:
    return f"U+{ord(character):04X}"


def _observed_classes(evidence: Evidence, characters: str, also: list[Case]) -> dict[str, str]:
    """Finds how the subject classifies each character, by asking about it in several contexts.

    Returns, for each character that it gets wrong, a member of the class that would give those answers.
    """
    facts = evidence.facts
    probes = {
        c: [*also, *(Case(separator + c + separator) for separator in facts.separators())] for c in characters
    }
    cases = [case for row in probes.values() for case in row]
    answers = dict(zip(cases, evidence.ask(cases), strict=True))
    alphabet = facts.alphabet()
    shown: dict[str, str] = {}
    # The first guess is that nothing is wrong. Then each class is tried, by a member that no pattern names.
    for like in (
        "",
        *dict.fromkeys(
            alphabet.rarest[alphabet.group_of(c)] for c in (*alphabet.main, *alphabet.representatives)
        ),
    ):
        undecided = [character for character in characters if character not in shown]
        moves = {_label(like): CharSet.of(undecided).labels()} if like and undecided else {}
        oracle = Simulation(
            facts.model, [*evidence.faults, Applied(misclassified, {"taken_for": moves})], fast=False
        )
        shown |= {
            c: like for c in undecided if all(oracle.answer(case) == answers[case] for case in probes[c])
        }
    return {character: like for character, like in shown.items() if like}


def _guess_classes(evidence: Evidence) -> Iterator[Parameters]:
    """Guesses the parameters of `misclassified` by asking the subject about the characters under suspicion."""
    if not evidence.could_be_split or len(evidence.text) > 200:
        return
    in_use = set("".join(evidence.facts.separators()))
    # Without a sweep, the other differences and a member of each category must show which characters are wrong.
    nearby = "".join(case.text for case in evidence.others[:_MOST_OTHERS] if len(case.text) < 100)
    unusual = [
        c for c in dict.fromkeys([*LOOK_ALIKES, *evidence.facts.alphabet().refined, *nearby]) if c in SCALARS
    ]
    candidates = dict.fromkeys([*unusual[:_MOST_OTHERS], *evidence.suspect_characters])
    suspects = "".join(c for c in candidates if c not in in_use)[:_MOST_SUSPECTS]
    model = evidence.facts.model
    earlier = {
        character: like
        for applied in evidence.faults
        if applied.fault is misclassified
        for like, characters in applied(model).items()
        for character in characters
    }
    for character in list(dict.fromkeys(evidence.text))[:8]:
        if observed := _observed_classes(evidence, character, [evidence.case]):
            own = confusion(model, character, observed[character])
            seen = earlier | _observed_classes(evidence, suspects, []) | observed
            # Characters that are confused in an unrelated way are another fault.
            members = (c for c, like in seen.items() if confusion(model, c, like).is_related_to(own))
            by_class = map_reduce(members, lambda member: _label(seen[member]))  # noqa: B023 (used at once)
            yield {"taken_for": {like: CharSet.of(each).labels() for like, each in by_class.items()}}


@fault(
    Stage.SPLIT,
    Hook.CLASSES,
    fix="Compare the implementation's character tables with the pattern's classes at these code points.",
    witness=Witness("cl100k", "\ua7cd's", {"taken_for": {"U+00A4": ["U+A7CD"]}}),
    link="https://github.com/tiktoken-go/tokenizer/issues/23",
    guess=_guess_classes,
    detail=lambda model, taken_for: class_sentences(model, _moves(taken_for)),
    generic=True,
)
def misclassified(_: Model, taken_for: dict[str, list[str]]) -> Moves:
    """Some characters are split as if they belonged to another class."""
    return _moves(taken_for)
