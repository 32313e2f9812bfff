"""`--update-known`: brings a user's file up to date, with their comments and reasons left in place."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import AoT, Table

from equivalence.core.answer import Failure, Pieces, Spans, Streamed, Text
from equivalence.core.case import Encode, Stream
from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically
from equivalence.inputs.spelling.toml_text import quoted, toml_source
from equivalence.known.entries import FORMAT, Known, Observation, read_text
from equivalence.triggers.sequence_spelling import sequence_to_values
from equivalence.triggers.spelling import to_values
from equivalence.triggers.trigger import Trigger

# A comment that marks the header of an emptied table, so that its line can be removed.
_GONE = "this table is gone and its header with it"
_NEW_FILE = f"""\
# Differences that this project accepts. `equivalence check --update-known` keeps this file up to date, and keeps
# your comments and reasons. Each entry is replayed on every run, and fails it if it is gone or has changed.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Accepted:
    """An entry that is to be written."""

    entry: Known
    # Stale entries that this one may replace, the likeliest first.
    predecessors: Sequence[Known]


def _observed(observation: Observation) -> dict[str, str]:
    """The keys that hold one input and its wrong output, with their values as TOML source."""
    case, (output,) = observation.case, observation.outputs
    if case.is_text:
        values = {"text": toml_source(case.text)}
    else:
        values = {"steps" if isinstance(case.op, Stream) else "ids": json.dumps(case.input)}
    values |= {flag: "true" for flag in ("special", "wrap", "skip_special") if getattr(case, flag)}
    match output:
        case Failure():
            op = {} if isinstance(case.op, Encode) or not case.is_text else {"op": f'"{case.op.name}"'}
            return values | {"failure": f'"{output.stage}"'} | op
        case Text(text):
            return values | {"decoded": toml_source(text)}
        case Streamed(texts, late):
            values["streamed"] = f"[{', '.join(map(toml_source, texts))}]"
            return values | ({"late": json.dumps(late)} if late else {})
        case Spans(spans):
            return values | {"offsets": json.dumps(spans)}
        case Pieces(texts):
            return values | {"pieces": f"[{', '.join(map(toml_source, texts))}]"}
    return values | {"actual": json.dumps(output)}


def _array(rows: Iterable[str]) -> str:
    return "[\n" + "".join(f"  {row},\n" for row in rows) + "]"


def _source(value: object) -> str:
    """The TOML source of a plain value, on one line."""
    match value:
        case dict():
            return f"{{ {', '.join(f'{key} = {_source(each)}' for key, each in value.items())} }}"
        case list():
            return f"[{', '.join(map(_source, value))}]"
    return toml_source(value) if isinstance(value, str) else json.dumps(value)


def _with_trigger(observation: Observation) -> dict[str, str]:
    if not (trigger := observation.trigger):
        return _observed(observation)
    values = to_values(trigger) if isinstance(trigger, Trigger) else sequence_to_values(trigger)
    return {"trigger": _source(values)} | _observed(observation)


def _values(entry: Known) -> dict[str, object]:
    values: dict[str, object] = {"model": entry.model, "subject": entry.subject, "name": entry.name}
    values |= {"in_oracle": entry.in_oracle, "stage": entry.stage and entry.stage.value, "cause": entry.cause}
    if entry.faults and entry.faults[0].parameters:
        values["parameters"] = parameters = tomlkit.inline_table()
        parameters.update(entry.faults[0].parameters)
    first, *further = map(_with_trigger, entry.observations)
    sources = ({"when": quoted(entry.when)} if entry.when else {}) | first
    if further:
        rows = (", ".join(f"{key} = {value}" for key, value in row.items()) for row in further)
        sources["inputs"] = _array(f"{{ {row} }}" for row in rows)
    if entry.outputs:
        sources["outputs"] = json.dumps(entry.outputs)
    if entry.exact:
        sources |= {"exact": "true", "fingerprints": _array(map(json.dumps, sorted(entry.fingerprints)))}
    written = {key: value for key, value in values.items() if value}
    return written | {key: tomlkit.value(source) for key, source in sources.items()}


def _rewrite(table: Table, accepted: Accepted) -> None:
    """Replaces every key of an entry except the user's `reason`."""
    values = _values(accepted.entry)
    for key in set(table) - set(values) - {"reason"}:
        del table[key]
    table.update(values)


def _nested_tables(value: object) -> list[Table]:
    """The tables of a value that is written as `[difference.KEY]`, `[[difference.KEY]]` or with dotted keys."""
    return list(value) if isinstance(value, AoT) else [value] if isinstance(value, Table) else []


def _empty(table: Table) -> None:
    """Removes a table's keys, and marks its header. Its comments stay, since they may be about the next entry."""
    for key, value in list(table.items()):
        if nested := _nested_tables(value):
            for each in nested:
                _empty(each)
        else:
            del table[key]
    table.comment(_GONE)


def _without_emptied(document: tomlkit.TOMLDocument) -> str:
    return re.sub(rf"(?m)^.*{_GONE}.*\n?", "", document.as_string())


def _editable(path: Path, stale: Sequence[Known]) -> tomlkit.TOMLDocument:
    """The file, with each entry under a `[[difference]]` header, and with no tables nested in the stale ones."""
    document = tomlkit.parse(read_text(path) if path.exists() else _NEW_FILE)
    if document.get("difference") == []:
        del document["difference"]
    entries = document.get("difference", tomlkit.aot())
    if not isinstance(entries, AoT):
        raise EquivalenceError(
            f"Cannot update {path}: its entries are in an inline list. Put each under a [[difference]] header."
        )
    indices = {entry.index for entry in stale}
    for value in (
        value for index, entry in enumerate(entries) if index in indices for value in entry.values()
    ):
        for table in _nested_tables(value):
            _empty(table)
    return tomlkit.parse(_without_emptied(document))


def update_known(path: Path, stale: Sequence[Known], accepted: Sequence[Accepted]) -> None:
    """Rewrites each changed entry where it stands, removes those that are gone, and appends the new ones."""
    if path.exists() and not (stale or accepted):
        return
    document = _editable(path, stale)
    entries = document.get("difference", tomlkit.aot())
    unclaimed = {entry.index for entry in stale}
    fresh = []
    # A pair's entries stay in the order in which they were found: a later fault may build on an earlier one.
    for one in sorted(accepted, key=lambda one: (one.entry.model or "", one.entry.subject)):
        if (index := next((e.index for e in one.predecessors if e.index in unclaimed), None)) is not None:
            unclaimed.remove(index)
            _rewrite(entries[index], one)
        else:
            fresh.append(_values(one.entry) | {"reason": ""})
    for index in unclaimed:
        _empty(entries[index])
    content = _without_emptied(document)
    newline = "\r\n" if "\r\n" in content else "\n"
    content += "".join(f"\n[[difference]]\n{tomlkit.dumps(values)}" for values in fresh)
    write_atomically(path, content.replace("\r\n", "\n").replace("\n", newline).encode())
