"""Stores results on disk, so that an interrupted or repeated run computes only what is missing."""

import json
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast

Value = TypeVar("Value")


class ResultStore:
    """A file with one result on each line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._results: dict[str, object] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # An interrupted run may leave half a line.
            with suppress(ValueError):
                self._results.update(json.loads(line))

    def get(self, key: tuple[str, ...], compute: Callable[[], Value]) -> Value:
        """Returns the stored result, or computes and stores it. `key` must cover everything that it depends on."""
        name = sha256(json.dumps(key).encode()).hexdigest()[:24]
        if name not in self._results:
            self._results[name] = compute()
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps({name: self._results[name]}))
        return cast(Value, self._results[name])
