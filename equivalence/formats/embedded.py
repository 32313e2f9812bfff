"""The models that ship with the package, in fixtures/models.

`NAME.json`, `NAME.model` and `NAME.bpe` are whole models. `NAME.toml` names a rank file as `ranks`, with its
`pattern` and `special_tokens`.
"""

import tomllib
from pathlib import Path

from equivalence.files import SHIPPED
from equivalence.formats.named_patterns import resolve_pattern
from equivalence.formats.source import Supplement

FOLDER = SHIPPED / "fixtures" / "models"


def names() -> list[str]:
    """The names of the embedded models, sorted."""
    return sorted(_files())


def locate(name: str) -> tuple[Path, Supplement]:
    """The file of an embedded model, and the pattern and special tokens that go with it."""
    path = _files()[name]
    if path.suffix != ".toml":
        return path, Supplement()
    settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    pattern = resolve_pattern(settings["pattern"])
    return FOLDER / settings["ranks"], Supplement(pattern, settings.get("special_tokens", {}))


def _files() -> dict[str, Path]:
    return {
        path.stem: path for path in FOLDER.glob("*") if path.suffix in (".json", ".bpe", ".model", ".toml")
    }
