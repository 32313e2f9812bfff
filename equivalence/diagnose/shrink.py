"""Finds a smallest text that still shows a difference."""

from collections.abc import Callable, Sequence
from typing import Protocol

# Takes candidates, the best first, and returns the first that still fails, or None.
FirstFailing = Callable[[Sequence[str]], str | None]

_SHORT = 48
# A longer run of one letter could stall a quadratic subject, which may never have been sent one.
_LONGEST_RUN = 4200
_SIMPLEST = "a1 A!\n"
# Characters that one shrink may send. Counted rather than timed, so that the result is the same everywhere.
_EFFORT = 30_000_000


class Method(Protocol):
    """`shrink` or `trim`. With `costly`, a candidate takes far longer if it fails, as with a hang."""

    def __call__(self, text: str, first_failing: FirstFailing, *, costly: bool = False) -> str: ...


class _Search:
    """The smallest failing text so far, and the ways to look for a smaller one."""

    def __init__(self, text: str, first_failing: FirstFailing, costly: bool) -> None:
        # If a failure is costly, the bisection steps an eighth of the way: more tries, of which fewer fail.
        self._parts = 8 if costly and len(text) < _EFFORT // 300 else 2
        self.text = text
        self._first_failing = first_failing
        self._tried = {text}
        self._effort = 0

    def attempt(self, candidates: Sequence[str]) -> bool:
        fresh = [candidate for candidate in dict.fromkeys(candidates) if candidate not in self._tried]
        if not fresh or self._effort > _EFFORT:
            return False
        self._effort += sum(map(len, fresh))
        found = self._first_failing(fresh)
        self._tried.update(fresh if found is None else fresh[: fresh.index(found) + 1])
        self.text = self.text if found is None else found
        return found is not None

    def bisect(self, keep: Callable[[str, int], str]) -> None:
        """Finds the least size at which `keep(text, size)` fails, if failing goes on from some size."""
        whole, low, high = self.text, 0, len(self.text)
        while high - low > 1 and high > _SHORT // 2:
            # Short texts are cheap: creep up from below before halving.
            size = min(low + max((high - low) // self._parts, 1), low * 8 + 8)
            low, high = (low, size) if self.attempt([keep(whole, size)]) else (size, high)

    def trim(self) -> None:
        if len(self.text) > _SHORT:
            self.bisect(lambda text, size: text[:size])
            self.bisect(lambda text, size: text[len(text) - size :])
        text = self.text
        if len(text) <= _SHORT:
            sizes = range(len(text))
            self.attempt(
                [text[start : start + size] for size in sizes for start in range(len(text) - size + 1)]
            )

    def delete(self) -> bool:
        """Deletes one substring, the longer the better. In a long text, only a few are tried."""
        text = self.text
        sizes = [len(text) >> shift for shift in range(1, 4)] + ([3, 2, 1] if len(text) <= 4 * _SHORT else [])
        stride = 1 if len(text) <= _SHORT else None
        cuts = [(start, size) for size in sizes if size for start in range(0, len(text), stride or size)]
        # Whether a length fails may depend on its parity, so a bisection can stop short of the threshold.
        cuts += [(len(text) // 2, size) for size in range(16 if len(text) < 10_000 else 2, 0, -1)]
        return self.attempt([text[:start] + text[start + size :] for start, size in cuts])

    def simplify(self) -> bool:
        """Replaces characters that do not matter with plain ones."""
        text = self.text
        if len(text) > _LONGEST_RUN:
            return False
        if len(text) > _SHORT:
            sizes = (len(text), len(text.encode(errors="replace")))
            plain = [
                *(letter * size for size in sizes for letter in "a "),
                *("a" * (len(text) - kept) + text[-kept:] for kept in (1, 2, 4, 8)),
            ]
            return self.attempt([candidate for candidate in plain if _plainer(candidate, text)])
        candidates = [plain * len(text) for plain in _SIMPLEST]
        candidates += [
            text.replace(character, plain) for character in dict.fromkeys(text) for plain in _SIMPLEST
        ]
        return self.attempt([candidate for candidate in candidates if _plainer(candidate, text)])


def _plainer(candidate: str, text: str) -> bool:
    def oddness(text: str) -> tuple[int, int]:
        plain = sum(map(text.count, _SIMPLEST))
        return len(text) - plain, len(text) - text.count("a")

    return oddness(candidate) < oddness(text)


def trim(text: str, first_failing: FirstFailing, *, costly: bool = False) -> str:
    """A shortest substring of `text` that fails."""
    search = _Search(text, first_failing, costly)
    search.trim()
    return search.text


def shrink(text: str, first_failing: FirstFailing, *, costly: bool = False) -> str:
    """A failing text from which nothing can be taken out, made of plain characters where it can be."""
    search = _Search(text, first_failing, costly)
    search.trim()
    while search.simplify() or search.delete():
        if len(search.text) <= _SHORT:
            search.trim()
    return search.text
