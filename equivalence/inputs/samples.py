"""The project's own sample texts: the files in corpora/, and the texts that its recipes make."""

import tomllib
from functools import cache
from random import Random

import msgspec

from equivalence.files import SHIPPED

CORPORA = SHIPPED / "corpora"


class Slot(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Between `times[0]` and `times[1]` draws from `choices`; with `same`, one draw that is repeated."""

    # A string offers each of its characters.
    choices: str | list[str]
    times: tuple[int, int] = (1, 1)
    same: bool = False


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The slots are filled in order, `rounds` times over."""

    seed: int
    rounds: int
    slots: list[Slot]


def sample_texts() -> dict[str, str]:
    """By name: `prose/greek`, `code/rust`, `recipes/numbers`."""
    return dict(_samples())


def follow(recipe: Recipe) -> str:
    random = Random(recipe.seed)

    def below(count: int) -> int:
        # Of Random's methods, only `random` is promised to give the same numbers in every Python version.
        return int(random.random() * count)

    def fill(slot: Slot) -> str:
        least, most = slot.times
        times = least + below(most - least + 1)
        if slot.same:
            return slot.choices[below(len(slot.choices))] * times
        return "".join(slot.choices[below(len(slot.choices))] for _ in range(times))

    return "".join(fill(slot) for _ in range(recipe.rounds) for slot in recipe.slots)


@cache
def _samples() -> dict[str, str]:
    files = {f"{path.parent.name}/{path.stem}": path for path in CORPORA.glob("*/*.txt")}
    tables = tomllib.loads((CORPORA / "recipes.toml").read_text(encoding="utf-8"))
    recipes = msgspec.convert(tables, dict[str, Recipe])
    return {name: files[name].read_bytes().decode() for name in sorted(files)} | {
        f"recipes/{name}": follow(recipe) for name, recipe in recipes.items()
    }
