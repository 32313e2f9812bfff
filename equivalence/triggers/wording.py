"""Says a trigger in words: "an added token with rstrip, then U+0085 or U+FEFF"."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from equivalence.inputs.spelling.escapes import is_hidden, spell
from equivalence.triggers.kinds import ANY, TOKEN_KINDS, kinds, probes, spread
from equivalence.triggers.trigger import LONG_RUN, Choice, Part, Trigger, Unit
from equivalence.unicode.charset import SCALARS, CharSet

_MOST_NAMED = 4
_MOST_KINDS = 3
_MOST_RANGES = 6
_MOST_QUOTED = 30
_LONGEST_QUOTE = 80
# A choice with all characters but so many is described by those that it lacks.
_FEW_MISSING = 2000
_NEARLY_ALL = 1_000_000
# A kind with these words is given as a class, `[^\s\p{L}\p{N}]`, which is shorter and is in the usual split patterns.
_NO_WORD_OR_SPACE = "non-alphanumeric non-space "


def quote(text: str) -> str:
    """The text in quotes with its hidden characters escaped, or as "U+0085" if it is one hidden character."""
    if len(text) == 1 and not text.isascii() and is_hidden(text):
        return CharSet.of(text).labels()[0]
    spelling, whole = spell(text, _LONGEST_QUOTE)
    return spelling if whole else f"{spelling}... ({len(text):,} characters)"


def either(names: Sequence[str]) -> str:
    """Joins alternatives: "a, b or c"."""
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def with_article(name: str) -> str:
    """The name of a kind after "a" or "an"."""
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def phrase(trigger: Trigger) -> str:
    """The trigger as a phrase, with no capital and no full stop."""
    if trigger.tokens:
        return f"a text of {trigger.tokens:,} tokens or more"
    return _placed(trigger) + _exceptions(trigger) + options(trigger.special, trigger.wrap)


def _placed(trigger: Trigger) -> str:
    """The words for the parts, and for where in the text they must be."""
    if not trigger.parts:
        return "the empty text" if trigger.at_end else "any text"
    first, *others = trigger.parts
    words, of_anything = list(_parts(trigger.parts)), first.choice == Choice((ANY,)) and not first.same
    row = ", then ".join(words)
    if of_anything and not others and first.step == 1 and first.least > 1:
        return f"a text of {first.least:,} {first.unit} or more"
    if trigger.at_start and trigger.at_end:
        return f"{row}, as the whole text"
    if trigger.at_start and of_anything and first.least > 1:
        return f"from the start of the text, {row}"
    if trigger.at_start or trigger.at_end:
        return f"{row}, at the {'start' if trigger.at_start else 'end'} of the text"
    if row == "any character":
        return "any text that is not empty"
    return f"a text with {row}" if len(words) == 1 and all(map(_is_literal, trigger.parts)) else row


def _exceptions(trigger: Trigger) -> str:
    """The words for the neighbours that keep the fault from showing. Those that only lengthen a run are left out."""
    sides = [("after", trigger.not_after), ("before", trigger.not_before)]
    if trigger.not_after == trigger.not_before:
        sides = [("next to", trigger.not_after)]
    runs = [part.choice.all_characters for part in trigger.parts if part.least >= LONG_RUN]
    exceptions = [
        f"not {side} {choice_phrase(choice)}"
        for side, choice in sides
        if choice and all(choice.all_characters - run for run in runs)
    ]
    return f" (but {', and '.join(exceptions)})" if exceptions else ""


def options(special: bool | None, wrap: bool | None) -> str:
    """The words for the options that a trigger needs, with a comma before each."""
    words = {True: ", with special tokens recognised", False: ", with special tokens off", None: ""}[special]
    return words + {True: ", with prefix and suffix tokens", False: "", None: ""}[wrap]


def _is_literal(part: Part) -> bool:
    return bool(part.choice.only) and not part.step and part.least < 9


def _parts(parts: Sequence[Part]) -> Iterator[str]:
    """The words for each part. Neighbours that cannot vary are quoted together."""
    for literal, group in groupby(parts, _is_literal):
        if literal:
            yield quote("".join((part.choice.only or "") * part.least for part in group))
        else:
            yield from map(_part, group)


def _part(part: Part) -> str:
    if part.least == 1 and not part.step:
        return choice_phrase(part.choice)
    many = choice_phrase(part.choice, plural=True)
    many = f"of {many}" if many.startswith(("U+", '"')) else many
    if part.least < 2 and part.step == 1 and not (part.least and part.choice.only):
        return f"one or more {many}" if part.least else f"any number of {many.removeprefix('of ')}"
    count = "one" if part.least == 1 else f"{part.least:,}"
    if part.step > 1:
        count = ", ".join(f"{part.least + times * part.step:,}" for times in range(3)) + ", ..."
    count += " or more" * (part.step == 1)
    if part.unit is Unit.BYTES:
        return f"{count} bytes of {'any text' if part.choice == Choice((ANY,)) else many.removeprefix('of ')}"
    if part.same or part.choice.only:
        return f"{count} copies of {choice_phrase(part.choice)}"
    return f"{count} {many}" if part.choice == Choice((ANY,)) else f"a run of {count} {many}"


def choice_phrase(choice: Choice, *, plural: bool = False) -> str:
    """What may stand in one place: "a digit or U+00BD", or with `plural` "digits or U+00BD"."""
    characters = choice.all_characters
    if len(choice.kinds) + bool(choice.characters) > _MOST_KINDS or len(choice.but) > _MOST_NAMED:
        if len(missing := SCALARS - characters) <= _FEW_MISSING:
            return f"{'characters' if plural else 'any character'}{_other_than(missing)}"
        if len(characters) > _NEARLY_ALL and not any(chr(point) in characters for point in range(0x80)):
            return "non-ASCII characters (nearly all do)" if plural else "nearly any non-ASCII character"
        return _one_of_many(characters, plural=plural)
    names = [_kind(name, plural=plural) for name in choice.kinds]
    if choice.but:
        names = [" or ".join(names) + _other_than(choice.but)]
    names += map(quote, choice.texts[:_MOST_NAMED])
    if (more := len(choice.texts) - _MOST_NAMED) > 0:
        names.append(f"one of {more:,} other added tokens")
    return " or ".join([*names, *_characters(choice.characters, plural=plural)])


def _kind(name: str, *, plural: bool) -> str:
    if name in TOKEN_KINDS:
        return name.replace("token", "tokens", 1) if plural else with_article(name)
    words = kinds()[name].plural if plural else name
    if _NO_WORD_OR_SPACE in words:
        words = words.replace(_NO_WORD_OR_SPACE, "") + r" of [^\s\p{L}\p{N}]"
    return words if plural else "any character" if name == ANY else with_article(words)


def _other_than(characters: CharSet) -> str:
    few = len(characters) <= _MOST_NAMED
    words = either(list(map(quote, characters))) if few else _such_as(characters, "")
    return f" (except {words})" if characters else ""


def _one_of_many(characters: CharSet, *, plural: bool) -> str:
    return f"{'characters out of' if plural else 'one of'} {_such_as(characters, '' if plural else 'characters')}"


def _such_as(characters: CharSet, noun: str) -> str:
    examples = [c for c in dict.fromkeys(probes() + spread(characters, 2, 0)) if c in characters]
    return f"{len(characters):,} {noun}".rstrip() + f" such as {' or '.join(map(quote, examples[:2]))}"


def _characters(characters: CharSet, *, plural: bool = False) -> list[str]:
    """The words for a list of characters, as alternatives."""
    if len(characters) <= 2:
        return list(map(quote, characters))
    labels = characters.labels()
    quotable = len(characters) <= _MOST_QUOTED and all(c.isascii() or c.isalnum() for c in characters)
    if quotable and (len(labels) > 1 or all(map(str.isascii, characters))):
        return [f"{'characters from' if plural else 'a character from'} {quote(''.join(characters))}"]
    if len(labels) > _MOST_RANGES:
        return [_one_of_many(characters, plural=plural)]
    return [f"{'characters' if plural else 'a character'} in [{' '.join(labels)}]"]
