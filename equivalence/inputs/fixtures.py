"""Curated cases, read from and added to TOML files. docs/fixtures.md describes the format."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from equivalence.errors import EquivalenceError, refuse_unknown_keys
from equivalence.files import SHIPPED, write_atomically
from equivalence.inputs.toml_text import MAX_TEXT_CHARACTERS, from_toml, quoted, toml_source

MAX_FILE_BYTES = 32 * 2**20
MAX_FILE_CHARACTERS = 5 * MAX_TEXT_CHARACTERS


@dataclass(frozen=True)
class Fixture:
    """The text runs on every model, or on those in `only`. An expectation holds for the model it names."""

    name: str
    reason: str
    text: str
    special: bool = False
    wrap: bool = False
    source: Path = Path()
    pieces: Mapping[str, list[str]] = field(default_factory=dict)
    ids: Mapping[str, list[int]] = field(default_factory=dict)
    only: tuple[str, ...] = ()
    link: str | None = None

    def runs_on(self, model_name: str) -> bool:
        return not self.only or model_name in self.only


class _Case(msgspec.Struct):
    """A `[[case]]` as it is written, with its texts still in parts."""

    name: str
    reason: str
    text: object
    special: bool = False
    wrap: bool = False
    link: str | None = None
    only: tuple[str, ...] = ()
    pieces: dict[str, list[object]] = {}
    ids: dict[str, list[int]] = {}


def load_fixtures(paths: Iterable[str | PathLike[str]] = ()) -> list[Fixture]:
    """The cases of these files and of the `.toml` files directly in these folders; by default, ours."""
    given = [Path(path) for path in paths]
    return _load(given) if given else list(_shipped())


def add_fixture(path: str | PathLike[str], fixture: Fixture) -> bool:
    """Append a case, leaving the rest of the file as it is. False if the file already runs that input."""
    path = Path(path)
    content = _read(path) if path.exists() else ""
    present = _parse(content, path)
    if any(_covers(other, fixture) for other in present):
        return False
    names = {other.name for other in present}
    candidates = [fixture.name, *(f"{fixture.name}-{number}" for number in range(2, len(names) + 2))]
    case = case_source(fixture, next(name for name in candidates if name not in names))
    newline = "\r\n" if "\r\n" in content else "\n"
    content = (content.rstrip() + newline * 2 if content.strip() else "") + case.replace("\n", newline)
    _parse(content, path)
    write_atomically(path, content.encode())
    return True


def case_source(fixture: Fixture, name: str) -> str:
    """The `[[case]]` table of a fixture, under the given name."""
    lines = ["[[case]]", f"name = {_string(name)}", f"reason = {_string(fixture.reason)}"]
    if fixture.link:
        lines.append(f"link = {_string(fixture.link)}")
    lines.append(f"text = {toml_source(fixture.text)}")
    lines += [f"{flag} = true" for flag in ("special", "wrap") if getattr(fixture, flag)]
    if fixture.only:
        lines.append(f"only = [{', '.join(map(_string, fixture.only))}]")
    for model, pieces in fixture.pieces.items():
        lines.append(f"pieces.{_key(model)} = [{', '.join(map(toml_source, pieces))}]")
    lines += [f"ids.{_key(model)} = {list(map(int, ids))}" for model, ids in fixture.ids.items()]
    return "\n".join(lines) + "\n"


def _string(words: str) -> str:
    """A label as a plain TOML string. A surrogate, as in an undecodable file name, is spelled out."""
    return quoted(words.encode(errors="backslashreplace").decode())


def _key(model: str) -> str:
    return model if model.isascii() and model.replace("-", "").replace("_", "").isalnum() else _string(model)


def _covers(present: Fixture, new: Fixture) -> bool:
    return (
        (present.text, present.special, present.wrap) == (new.text, new.special, new.wrap)
        and (not present.only or (bool(new.only) and set(new.only) <= set(present.only)))
        and new.pieces.items() <= present.pieces.items()
        and new.ids.items() <= present.ids.items()
    )


@cache
def _shipped() -> list[Fixture]:
    return _load([SHIPPED / "fixtures"])


def _load(paths: list[Path]) -> list[Fixture]:
    files = {file.resolve(): file for path in paths for file in _files(path)}
    fixtures: dict[str, Fixture] = {}
    for file in files.values():
        cases = _parse(_read(file), file)
        if not cases:
            raise EquivalenceError(f"{file} has no cases. Add a [[case]] with a name, a reason and a text.")
        for case in cases:
            if (first := fixtures.setdefault(case.name, case)) is not case:
                places = file if first.source == file else f"{first.source} and {file}"
                raise EquivalenceError(f"Two cases are named {case.name!r}, in {places}. Rename one.")
    return list(fixtures.values())


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(path.glob("[!.]*.[tT][oO][mM][lL]"), key=lambda file: file.name)
    if not files:
        raise EquivalenceError(f"{path} holds no .toml file. Name a fixture file, or the folder it is in.")
    return files


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise EquivalenceError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Run it as a corpus instead.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise EquivalenceError(f"Cannot read the fixtures in {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise EquivalenceError(f"{path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error


def _parse(content: str, path: Path) -> list[Fixture]:
    try:
        document = tomllib.loads(content)
        refuse_unknown_keys(document, ("case",))
        tables = msgspec.convert(document.get("case", []), list[dict[str, Any]])
    except msgspec.ValidationError as error:
        raise EquivalenceError(f"{path}: start each case with [[case]], in double brackets.") from error
    except (ValueError, RecursionError) as error:
        raise EquivalenceError(f"{path} is not valid TOML: {error}.") from error
    except EquivalenceError as error:
        raise EquivalenceError(f"{path}: {error}") from error
    fixtures, characters = [], 0
    for number, table in enumerate(tables, 1):
        try:
            fixture = _fixture(table, path)
        except EquivalenceError as error:
            label = f" ({table['name']!r})" if "name" in table else ""
            raise EquivalenceError(f"{path}, case {number}{label}: {error}") from error
        characters += len(fixture.text) + sum(len(piece) for row in fixture.pieces.values() for piece in row)
        if characters > MAX_FILE_CHARACTERS:
            raise EquivalenceError(f"{path} expands to over {MAX_FILE_CHARACTERS:,} characters. Split it.")
        fixtures.append(fixture)
    return fixtures


def _fixture(table: dict[str, Any], path: Path) -> Fixture:
    refuse_unknown_keys(table, _Case.__struct_fields__)
    try:
        case = msgspec.convert(table, _Case)
    except msgspec.ValidationError as error:
        raise EquivalenceError(
            f'{error}. A case reads: name = "...", reason = "...", text = "...", only = ["MODEL"], '
            'pieces.MODEL = ["..."], ids.MODEL = [1, 2]. Quote a MODEL that has a dot in it.'
        ) from error
    if not (case.name.strip() and case.reason.strip()):
        raise EquivalenceError("The name or the reason is empty. Say what the case is for.")
    if any(not 0 <= token_id < 2**32 for ids in case.ids.values() for token_id in ids):
        raise EquivalenceError("An id is a whole number from 0 to 4,294,967,295.")
    if case.only and (unrun := [model for model in (*case.pieces, *case.ids) if model not in case.only]):
        raise EquivalenceError(f"It expects a result of {unrun[0]!r}, which `only` leaves out. Add it there.")
    # Joining them first applies the size limit to all the pieces together.
    from_toml([part for row in case.pieces.values() for piece in row for part in _parts(piece)])
    pieces = {model: [from_toml(piece) for piece in row] for model, row in case.pieces.items()}
    text = from_toml(case.text)
    return Fixture(
        case.name, case.reason, text, case.special, case.wrap, path, pieces, case.ids, case.only, case.link
    )


def _parts(text: object) -> list[object]:
    return text if isinstance(text, list) else [text]
