"""A JSON object that knows its place in the file, so that each error can name it."""

from dataclasses import dataclass
from typing import Any

import msgspec

from equivalence.errors import ModelError
from equivalence.formats.source import Source, quoted

REQUIRED: Any = object()
MAX_DEPTH = 16
MAX_STEPS = 1024


@dataclass(frozen=True)
class JsonObject:
    """A JSON object in a file. `place` is its path, such as `model.vocab`."""

    source: Source
    place: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, source: Source, place: str, value: object) -> "JsonObject":
        """Wraps `value`. Raises ModelError unless it is a JSON object."""
        if not isinstance(value, dict):
            raise source.error(f"expected a JSON object, and found {quoted(value)}", place)
        return cls(source, place, value)

    def at(self, key: str) -> str:
        """The path of one of this object's fields."""
        return f"{self.place}.{key}" if self.place else key

    def error(self, cause: str) -> ModelError:
        """An error that names the file and this object's path."""
        return self.source.error(cause, self.place)

    def get(self, key: str, kind: Any, default: Any = REQUIRED) -> Any:
        """The value of a field, checked against the type `kind`. A null counts as absent."""
        value = self.fields.get(key)
        if value is None:
            if default is REQUIRED:
                raise self.error(f"the field {key!r} is missing")
            return default
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise self.source.error(str(error)[:200], self.at(key)) from None

    def child(self, key: str) -> "JsonObject":
        """The object in a field. It is not copied, so changing its `fields` changes the document."""
        value = self.fields.get(key)
        return JsonObject(
            self.source, self.at(key), value if isinstance(value, dict) else self.get(key, dict)
        )

    def children(self, key: str, default: Any = REQUIRED) -> list["JsonObject"]:
        """The objects in a field that holds a list."""
        values = self.get(key, list, default)
        self.source.check_count(len(values), "items", self.at(key))
        return [JsonObject.of(self.source, f"{self.at(key)}[{i}]", value) for i, value in enumerate(values)]

    def steps(self, key: str, members: str) -> list["JsonObject"]:
        """The steps under `key`, with each Sequence replaced by its `members`."""
        steps = [] if self.fields.get(key) is None else self.child(key)._flattened(members, MAX_DEPTH)
        if len(steps) > MAX_STEPS:
            raise self.source.error(f"{len(steps):,} steps are over the limit of {MAX_STEPS:,}", key)
        return steps

    @property
    def type(self) -> str:
        return str(self.get("type", str))

    def _flattened(self, members: str, depth: int) -> list["JsonObject"]:
        if self.type != "Sequence":
            return [self]
        if not depth:
            place = self.place.partition(".")[0]
            raise self.source.error(f"Sequences are nested deeper than the limit of {MAX_DEPTH}", place)
        return [step for member in self.children(members) for step in member._flattened(members, depth - 1)]
