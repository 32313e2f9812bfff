"""Finds a smallest sequence of ids that still shows a difference, with the shrinker for texts."""

from collections.abc import Callable, Sequence

from equivalence.core.case import Case
from equivalence.diagnose.shrink import shrink

# The ids are spelled from here on, as characters that the shrinker regards as unusual.
_FIRST_LETTER = 0x10000
# The shrinker regards this one as plain. Deleting it joins two steps.
_END_OF_STEP = "\n"


def shrink_ids(case: Case, first_failing: Callable[[Sequence[Case]], Case | None], *, plain_id: int) -> None:
    """Offers `first_failing` ever smaller cases, until it finds none that fails.

    The case is spelled as a text with a character for each id. Where the shrinker puts in a plain character, such
    as "a", that stands for `plain_id`.
    """
    letters = {token_id: chr(_FIRST_LETTER + n) for n, token_id in enumerate(dict.fromkeys(case.ids))}
    ids = {letter: token_id for token_id, letter in letters.items()}

    def case_of(text: str) -> Case:
        steps = text.split(_END_OF_STEP)
        return case.with_steps(tuple(tuple(ids.get(c, plain_id) for c in step) for step in steps if step))

    def first_failing_text(texts: Sequence[str]) -> str | None:
        spellings = {candidate: text for text in reversed(texts) if (candidate := case_of(text)).ids}
        found = first_failing(sorted(spellings, key=lambda each: (len(each.ids), len(each.steps))))
        return None if found is None else spellings[found]

    shrink(
        _END_OF_STEP.join("".join(map(letters.__getitem__, step)) for step in case.steps), first_failing_text
    )
