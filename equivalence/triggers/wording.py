"""Says a trigger in words: "an added token with rstrip, then U+0085 or U+FEFF"."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from equivalence.inputs.spelling.escapes import is_hidden, spell
from equivalence.triggers.kinds import ANY, BROAD, TOKEN_KINDS, kinds
from equivalence.triggers.trigger import Choice, Part, Trigger, Unit
from equivalence.unicode.charset import CharSet

_MOST_NAMED = 4
_MOST_KINDS = 3
_MOST_RANGES = 6
_MOST_QUOTED = 30
_LONGEST_QUOTE = 80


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
    words = ", then ".join(_parts(trigger.parts))
    first = trigger.parts[0] if trigger.parts else None
    if not first:
        words = "the empty text" if trigger.at_end else "any text"
    elif len(trigger.parts) == 1 and first.choice == Choice((ANY,)) and first.step == 1 and first.least > 1:
        words = f"a text of {first.least:,} {first.unit} or more"
    elif trigger.at_start and not trigger.at_end and first.choice == Choice((ANY,)) and first.least > 1:
        words = f"from the start of the text, {words}"
    elif trigger.at_start or trigger.at_end:
        place = "as the whole" if trigger.at_start and trigger.at_end else "at the start of the"
        words += f", {place if trigger.at_start else 'at the end of the'} text"
    sides = (("after", trigger.not_after), ("before", trigger.not_before))
    if exceptions := [f"{side} {_choice(choice)}" for side, choice in sides if choice]:
        words += f", unless it comes {' or '.join(exceptions)}"
    return words + options(trigger.special, trigger.wrap)


def options(special: bool | None, wrap: bool | None) -> str:
    """The words for the options that a trigger needs, with a comma before each."""
    words = {True: ", with special tokens recognised", False: ", with special tokens off", None: ""}[special]
    return words + {True: ", with prefix and suffix tokens", False: "", None: ""}[wrap]


def _parts(parts: Sequence[Part]) -> Iterator[str]:
    """The words for each part. Neighbours that cannot vary are quoted together."""
    for fixed, group in groupby(
        parts, lambda part: bool(part.choice.only) and not part.step and part.least < 9
    ):
        if fixed:
            yield quote("".join((part.choice.only or "") * part.least for part in group))
        else:
            yield from map(_part, group)


def _part(part: Part) -> str:
    if part.least == 1 and not part.step:
        return _choice(part.choice)
    many = _choice(part.choice, plural=True)
    if part.least < 2 and part.step == 1:
        return f"{'one or more' if part.least else 'any number'} of {many}".replace("more of ", "more ")
    count = f"{part.least:,}"
    if part.step > 1:
        count = ", ".join(f"{part.least + times * part.step:,}" for times in range(3)) + ", ..."
    count += " or more" * (part.step == 1)
    if part.unit is Unit.BYTES:
        return f"{count} bytes of {'any text' if part.choice == Choice((ANY,)) else many}"
    if part.same or part.choice.only:
        return f"{_choice(part.choice)}{',' * (not part.choice.only)} repeated {count} times"
    return f"{count} of {many}" if many.startswith(("U+", '"')) else f"{count} {many}"


def _choice(choice: Choice, *, plural: bool = False) -> str:
    def name(kind: str) -> str:
        if plural:
            return kind.replace("token", "tokens", 1) if kind in TOKEN_KINDS else kinds()[kind].plural
        return "any character" if kind == ANY else with_article(kind)

    if len(choice.kinds) > _MOST_KINDS or len(choice.but) > _MOST_NAMED:
        members = choice.all_characters
        examples = [quote(character) for character in BROAD if character in members][:_MOST_NAMED]
        return f"{'characters' if plural else 'a character'} such as {either(examples)} ({len(members):,} in all)"
    texts = [*map(quote, choice.texts[:_MOST_NAMED])]
    if more := len(choice.texts) - len(texts):
        texts.append(f"one of {more:,} other added tokens")
    words = either([*map(name, choice.kinds), *texts, *_characters(choice.characters, plural=plural)])
    return f"{words} (but not {either(_characters(choice.but))})" if choice.but else words


def _characters(characters: CharSet, *, plural: bool = False) -> list[str]:
    if len(characters) <= _MOST_NAMED:
        return list(map(quote, characters))
    among = "characters among" if plural else "one of"
    if len(characters) <= _MOST_QUOTED and all(c.isascii() or c.isalnum() for c in characters):
        return [f"{among} {'' if plural else 'the characters '}{quote(''.join(characters))}"]
    labels = characters.labels()
    more = f", ... ({len(characters):,} in all)" * (len(labels) > _MOST_RANGES)
    return [f"{among} {', '.join(labels[:_MOST_RANGES])}{more}"]
