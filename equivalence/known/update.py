"""`--update-known`: brings a user's file up to date, with their comments and reasons left in place."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import Table

from equivalence.core.answer import Failure, Pieces, Spans, Streamed, Text
from equivalence.core.case import Encode, Stream
from equivalence.files import write_atomically
from equivalence.inputs.spelling.toml_text import quoted, toml_source
from equivalence.known.entries import FORMAT, Known, Observation, read_text
from equivalence.triggers.sequence_spelling import sequence_to_values
from equivalence.triggers.spelling import to_values
from equivalence.triggers.trigger import Trigger

_GONE = "this entry is gone and its header with it"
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
    values = _values(accepted.entry)
    for key in set(table) - set(values) - {"reason"}:
        del table[key]
    table.update(values)


def update_known(path: Path, stale: Sequence[Known], accepted: Sequence[Accepted]) -> None:
    """Rewrites each changed entry where it stands, removes those that are gone, and appends the new ones."""
    document = tomlkit.parse(read_text(path) if path.exists() else _NEW_FILE)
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
        # tomlkit counts the comments above an entry to the one before it, so the keys go and the comments stay.
        for key in list(entries[index]):
            del entries[index][key]
        entries[index].comment(_GONE)
    content = re.sub(rf"(?m)^.*{_GONE}.*\n?", "", document.as_string())
    newline = "\r\n" if "\r\n" in content else "\n"
    content += "".join(f"\n[[difference]]\n{tomlkit.dumps(values)}" for values in fresh)
    write_atomically(path, content.replace("\r\n", "\n").replace("\n", newline).encode())
