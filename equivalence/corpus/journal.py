"""What one model's corpus run has found so far, in SQLite.

It is on disk for two reasons. Memory stays flat however much differs. And each task is entered in one
transaction with the place that reading has reached, so a run that dies at any moment can be resumed.
"""

import hashlib
import json
import pickle
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple
from threading import RLock
from typing import Any, NamedTuple

from equivalence import fast
from equivalence.cache import cache_dir, entries_in, remove
from equivalence.code_digest import code_digest
from equivalence.compare.difference import Difference
from equivalence.core.answer import Answer, Failure, FailureKind, elements
from equivalence.core.case import Case
from equivalence.errors import EquivalenceError
from equivalence.inputs.phases import CORPUS

PAGE_EXCERPTS = 10_000
_PAGE_CHARACTERS = 1 << 21
_ABANDONED_SECONDS = 14 * 24 * 3600
# A file's number and a line or a document in it make one integer.
_FILE_SHIFT = 36
_TABLES = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA recursive_triggers = ON;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS records (number INTEGER PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS excerpts (side, size, key, body, UNIQUE (side, size, key));
    CREATE TABLE IF NOT EXISTS hits (side, key, file, document, line, tokens);
    CREATE INDEX IF NOT EXISTS hits_by_file ON hits (side, file);
    CREATE TABLE IF NOT EXISTS checksum AS SELECT 0 AS total;
    CREATE TEMPORARY TABLE causes (side, key, cause, PRIMARY KEY (side, key)) WITHOUT ROWID;
    COMMIT;
"""
# The saved tables. Their rows are inserted and deleted, never updated.
_COLUMNS = {
    "records": ("number", "value"),
    "excerpts": ("side", "size", "key", "body"),
    "hits": ("side", "key", "file", "document", "line", "tokens"),
}


class Hit(NamedTuple):
    """One excerpt with its wrong output, at one place."""

    in_oracle: bool
    text: str
    output: list[int] | Failure
    file: int
    document: int
    line: int
    tokens: int


class Extent(NamedTuple):
    """How much one cause touches, and the first place."""

    documents: int
    tokens: int
    file: int
    line: int


def side_of(subject: int, in_oracle: bool) -> int:
    """The number under which a subject's differences are filed, or the oracle's against that subject."""
    return 2 * subject + in_oracle


class Journal:
    """The database of one model's corpus run. A run with the same `name` finds it again."""

    def __init__(self, name: str) -> None:
        folder = cache_dir("corpus")
        for old in entries_in(folder):
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    old.unlink()
        self._lock = RLock()
        # The versions of Python and of the libraries that the reference and the fast path use count too.
        name = hashlib.sha256(f"{name} {code_digest(fast.__name__)}".encode()).hexdigest()[:40]
        self._paths = [folder / f"{name}.sqlite", folder / f"{name}.sqlite-wal"]
        try:
            self._database = self._open()
        except sqlite3.DatabaseError:
            # The same command is running elsewhere, or the disk is full. This run cannot be resumed.
            self._database, self._paths = _connect(""), []

    def _open(self) -> sqlite3.Connection:
        """The saved journal, or a new one in place of a damaged one."""
        try:
            return _connect(str(self._paths[0]))
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "").startswith(
                ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
            ):
                raise
        for path in self._paths:
            remove(path)
        return _connect(str(self._paths[0]))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.OperationalError as error:
            raise EquivalenceError(
                f"Cannot keep the corpus's results in {cache_dir('corpus')}: {error}. "
                "Set EQUIVALENCE_CACHE_DIR to a folder with more room."
            ) from error

    def close(self, *, keep: bool) -> None:
        with self._lock:
            self._database.close()
        for path in () if keep else self._paths:
            path.unlink(missing_ok=True)

    def clear(self) -> None:
        with self.transaction() as database:
            for table in ("records", "excerpts", "hits"):
                database.execute(f"DELETE FROM {table}")

    def records(self) -> dict[int, Any]:
        with self.transaction() as database:
            rows = database.execute("SELECT number, value FROM records ORDER BY number")
            return {number: pickle.loads(value) for number, value in rows}

    def enter(self, hits: Iterable[tuple[int, Hit]], records: dict[int, object]) -> None:
        """Saves one task's results in one transaction.

        Each hit comes with its subject's number. A record replaces the earlier one of its number.
        """
        with self.transaction() as database:
            for subject, hit in hits:
                side, key = side_of(subject, hit.in_oracle), _key(hit.text, hit.output)
                output = astuple(hit.output) if isinstance(hit.output, Failure) else [hit.output]
                excerpt = (side, len(hit.text), key, json.dumps([hit.text, *output]))
                database.execute("INSERT OR IGNORE INTO excerpts VALUES (?, ?, ?, ?)", excerpt)
                place = (side, key, hit.file, hit.document, hit.line, hit.tokens)
                database.execute("INSERT INTO hits VALUES (?, ?, ?, ?, ?, ?)", place)
            rows = [(number, pickle.dumps(value)) for number, value in records.items()]
            database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", rows)

    def forget_files(self, side: int, files: Sequence[int]) -> None:
        """Deletes the wrong ids that were found in these files. Errors, crashes and hangs are kept."""
        with self.transaction() as database:
            database.execute(
                "DELETE FROM hits WHERE side = ?1 AND file IN (SELECT value FROM json_each(?2)) AND key NOT IN "
                "(SELECT key FROM excerpts WHERE side = ?1 AND json_array_length(body) > 2)",
                [side, json.dumps(files)],
            )
            database.execute(
                "DELETE FROM excerpts WHERE key NOT IN (SELECT key FROM hits WHERE side = ?1) AND side = ?1",
                [side],
            )

    def pages(self, side: int) -> Iterator[list[Difference]]:
        """Yields pages of differences: each distinct excerpt once, shortest first."""
        after: tuple[int, bytes] = (-1, b"")
        while True:
            page, characters = [], 0
            with self.transaction() as database:
                query = "SELECT size, key, body FROM excerpts WHERE side = ? AND (size, key) > (?, ?) ORDER BY 1, 2"
                for size, key, body in database.execute(query, (side, *after)):
                    text, *output = json.loads(body)
                    actual = output[0] if len(output) == 1 else Failure(FailureKind(output[0]), *output[1:])
                    page.append(Difference(Case(text), actual, CORPUS))
                    after, characters = (size, key), characters + size
                    if len(page) >= PAGE_EXCERPTS or characters >= _PAGE_CHARACTERS:
                        break
            if not page:
                return
            yield page

    def attribute(self, side: int, cause: int, differences: Iterable[Difference]) -> None:
        """Records that these differences have the cause of that number."""
        rows = [(side, _key(each.case.text, each.actual), cause) for each in differences]
        with self.transaction() as database:
            database.executemany("INSERT OR REPLACE INTO causes VALUES (?, ?, ?)", rows)

    def extents(self, side: int) -> dict[int, Extent]:
        """The extent of each cause that excerpts were attributed to."""
        query = f"""
            SELECT cause, COUNT(DISTINCT (file << {_FILE_SHIFT}) + document), SUM(tokens),
                MIN((file << {_FILE_SHIFT}) + line)
            FROM hits JOIN causes USING (side, key) WHERE side = ? GROUP BY cause
        """
        with self.transaction() as database:
            return {
                cause: Extent(documents, tokens, *divmod(first, 1 << _FILE_SHIFT))
                for cause, documents, tokens, first in database.execute(query, [side])
            }


def _connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0, check_same_thread=False)
    try:
        database.executescript(_TABLES)
        _keep_checksum(database)
    except sqlite3.DatabaseError:
        database.close()
        raise
    except UnicodeDecodeError as error:  # SQLite's message quoted a damaged name.
        database.close()
        raise sqlite3.DatabaseError("the journal is damaged") from error
    return database


def _keep_checksum(database: sqlite3.Connection) -> None:
    """Checks the sum of every row's CRC, and has each later change update it. SQLite itself checks no values."""
    database.create_function("crc", -1, lambda *row: zlib.crc32(ascii(row).encode()))
    total = 0
    for table, columns in _COLUMNS.items():
        for event, sign, row in (("INSERT", "+", "NEW"), ("DELETE", "-", "OLD")):
            values = ", ".join(f"{row}.{column}" for column in columns)
            database.execute(
                f"CREATE TEMPORARY TRIGGER {table}_{row} AFTER {event} ON {table} "
                f"BEGIN UPDATE checksum SET total = total {sign} crc({values}); END"
            )
        total += database.execute(f"SELECT SUM(crc({', '.join(columns)})) FROM {table}").fetchone()[0] or 0
    stored = database.execute("SELECT total FROM checksum").fetchall()
    if stored != [(total,)] or database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("the journal is damaged")


def _key(text: str, output: Answer) -> bytes:
    """A hash of a text and its wrong answer. Of a failure, only the kind counts."""
    essence = json.dumps([text, output.kind if isinstance(output, Failure) else elements(output)])
    return hashlib.sha256(essence.encode()).digest()[:16]
