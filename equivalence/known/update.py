"""`--update-known`: brings a user's file up to date, with their comments and reasons left in place."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.items import Table

from equivalence.core.answer import Failure, Pieces, Spans, Streamed, Text
from equivalence.core.case import Case, Encode, Stream
from equivalence.core.stage import Stage
from equivalence.faults.fault import Applied
from equivalence.files import write_atomically
from equivalence.inputs.spelling.toml_text import toml_source
from equivalence.known.entries import FORMAT, Known, Observation, read_text

_GONE = "this entry is gone and its header with it"
_NEW_FILE = f"""\
# Differences that this project accepts. `equivalence check --update-known` keeps this file up to date, and keeps
# your comments and reasons. Each entry is replayed on every run, and fails it if it is gone or has changed.
format = {FORMAT}
"""


@dataclass(frozen=True)
class Accepted:
    """An entry that is to be written."""

    model: str
    subject: str
    name: str | None
    in_oracle: bool
    stage: Stage
    fault: Applied | None
    observations: Sequence[Observation]
    still_right: Sequence[Case]
    fingerprints: Sequence[str]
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


def _values(accepted: Accepted) -> dict[str, object]:
    values: dict[str, object] = {"model": accepted.model, "subject": accepted.subject, "name": accepted.name}
    values |= {"in_oracle": accepted.in_oracle, "stage": accepted.stage.value}
    if accepted.fault:
        values["cause"] = accepted.fault.fault.name
        if accepted.fault.parameters:
            values["parameters"] = parameters = tomlkit.inline_table()
            parameters.update(accepted.fault.parameters)
    first, *further = map(_observed, accepted.observations)
    written = {key: value for key, value in values.items() if value}
    if further:
        rows = (", ".join(f"{key} = {value}" for key, value in row.items()) for row in further)
        first["inputs"] = _array(f"{{ {row} }}" for row in rows)
    if accepted.still_right:
        first["still_right"] = _array(toml_source(case.text) for case in accepted.still_right)
    if accepted.fingerprints:
        first["fingerprints"] = _array(map(json.dumps, accepted.fingerprints))
    return written | {key: tomlkit.value(value) for key, value in first.items()}


def _rewrite(table: Table, accepted: Accepted) -> None:
    values = _values(accepted)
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
    for one in sorted(accepted, key=lambda one: (one.model, one.subject)):
        if (index := next((e.index for e in one.predecessors if e.index in unclaimed), None)) is not None:
            unclaimed.remove(index)
            _rewrite(entries[index], one)
        else:
            fresh.append(_values(one) | {"reason": ""})
    for index in unclaimed:
        # tomlkit counts the comments above an entry to the one before it, so the keys go and the comments stay.
        for key in list(entries[index]):
            del entries[index][key]
        entries[index].comment(_GONE)
    content = re.sub(rf"(?m)^.*{_GONE}.*\n?", "", document.as_string())
    newline = "\r\n" if "\r\n" in content else "\n"
    content += "".join(f"\n[[difference]]\n{tomlkit.dumps(values)}" for values in fresh)
    write_atomically(path, content.replace("\r\n", "\n").replace("\n", newline).encode())
