"""Matches the models that a user's fixtures name, in `only`, `ids` and `pieces`, with the models of a run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from equivalence.core.verdict import Gap, GapKind, Topic, problem
from equivalence.errors import suggestion
from equivalence.formats import embedded, encodings
from equivalence.inputs.fixtures import Fixture
from equivalence.model import Model


def fixtures_for(model: Model, fixtures: Sequence[Fixture]) -> list[Fixture]:
    """The fixtures, with every name that stands for `model` replaced by the model's name in the run."""

    def renamed(fixture: Fixture) -> Fixture:
        names = {name: model.name if _stands_for(name, fixture, model) else name for name in _names(fixture)}
        return replace(
            fixture,
            only=tuple(names[name] for name in fixture.only),
            ids={names[name]: ids for name, ids in fixture.ids.items()},
            pieces={names[name]: pieces for name, pieces in fixture.pieces.items()},
        )

    return [renamed(fixture) if _names(fixture) else fixture for fixture in fixtures]


def unmatched_names(models: Sequence[Model], fixtures: Sequence[Fixture]) -> Iterator[Gap]:
    """A gap for each name that stands for no model of the run. One that looks misspelt is a problem."""
    in_run = [model.name for model in models]
    built_in = [*embedded.names(), *encodings.ENCODINGS]
    users = {(name, fixture.source): fixture for fixture in reversed(fixtures) for name in _names(fixture)}
    for (name, source), fixture in users.items():
        if any(_stands_for(name, fixture, model) for model in models):
            continue
        exists = name.removeprefix("embedded:") in built_in or any(map(_exists, _paths(name, fixture)))
        hint = "" if exists else suggestion(name, in_run) or suggestion(name, built_in)
        detail = (
            f"Fixture {fixture.name!r} in {source} names {name!r}, which is not a model of this run.{hint}"
        )
        yield Gap(GapKind.PROBLEM if hint else GapKind.CHOSEN, Topic.FIXTURES, detail, name)
    if fixtures and not any(f.runs_on(m.name) for m in models for f in fixtures_for(m, fixtures)):
        yield problem(
            "None of your fixtures ran: the `only` of each leaves out every model of this run.",
            Topic.FIXTURES,
        )


def _names(fixture: Fixture) -> list[str]:
    return list(dict.fromkeys([*fixture.only, *fixture.ids, *fixture.pieces]))


def _stands_for(name: str, fixture: Fixture, model: Model) -> bool:
    """By its name in the run, or by any spelling of the path of its file or folder."""
    if name == model.name or (model.origin.embedded and name == f"embedded:{model.name}"):
        return True
    if model.origin.embedded or not model.origin.path:
        return False
    own = [path for path in (model.origin.path, Path(model.name)) if _exists(path)]
    return any(_exists(path) and any(map(path.samefile, own)) for path in _paths(name, fixture))


def _paths(name: str, fixture: Fixture) -> list[Path]:
    """A relative path may be meant from the working directory, or from the fixture's file."""
    return [Path(name), fixture.source.parent / name]


def _exists(path: Path) -> bool:
    """A name such as a long `regex:` pattern is not even a possible path."""
    try:
        return path.exists()
    except OSError:
        return False
