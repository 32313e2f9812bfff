"""Decides which published rewrites of a pattern split as the original does, and writes docs/rewrites.md.

    python -m tools.rewrites PIPELINES.json

The file has two lists, `families` and `rewrites`. An entry has a `name`, an `engine`, a `source`, the `steps`
of a tokenizer.json pre-tokenizer, and may have `claims_equivalent_to`, another entry's name.
"""

import json
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from equivalence.errors import EquivalenceError
from equivalence.files import write_atomically
from equivalence.formats import tokenizer_json
from equivalence.model import Dialect, Model, Pattern, Quirk, UnicodeVersions
from equivalence.model.pre_tokenizers import Split
from equivalence.proof.splits import SplitVerdict, compare_splits
from equivalence.reference import Reference

Entry = dict[str, Any]

PAGE = Path(__file__).parents[1] / "docs" / "rewrites.md"

# The dialect for each prefix of an entry's `engine`. An entry with no engine is a tokenizer.json.
DIALECTS = {
    "fancy-regex": Dialect.TIKTOKEN,
    "regex-automata": Dialect.TIKTOKEN,
    "oniguruma": Dialect.ONIGURUMA,
    "python regex": Dialect.PYTHON,
    "JS ": Dialect.JAVASCRIPT,
    "RE2": Dialect.RE2,
    "Go regexp": Dialect.RE2,
    ".NET": Dialect.DOTNET,
}
# An engine with no dialect here is read in each of these, and gets a verdict only if they agree.
READINGS = (Dialect.TIKTOKEN, Dialect.ONIGURUMA)

INTRODUCTION = """\
# Published rewrites of patterns

Ports rewrite a tokenizer's pattern for their own regex engine, and authors rewrite their own for speed. This
page says which of those rewrites split every text as the original does: {summary}.

These are verdicts on **the patterns as written**, not on the ports' code. A port may repair the pieces
afterwards or replace the pattern with a lexer; `equivalence check` tests the code. Pieces that differ need
not change the ids under a given vocabulary; `equivalence prove` decides that.

- Each pattern has its own engine's meaning of `\\s`, `$`, case folding and the string unit
  ([dialects](patterns.md)).
- Both sides have Unicode 16 classes, whatever their runtime has. Normalizers are left out.
- A tokenizer.json is read as tokenizers 0.23 (Oniguruma) reads it.
- llama.cpp runs `std::regex` over text in which it has replaced characters by their categories. That is not
  a supported dialect, so its patterns are read as both tiktoken and Oniguruma would, and marked "nominal". The
  verdict is about the pattern as written, and is undecided if the two readings give different verdicts.

`python -m tools.rewrites PIPELINES.json` writes this page. Each counterexample is a shortest one; `\u2423` is
a space.

| Rewrite | Of | Read as | Verdict | Text | Original's pieces | Rewrite's pieces | Source |
|---|---|---|---|---|---|---|---|
"""


@dataclass(frozen=True)
class Claim:
    """The verdict on one rewrite. `reading` is the dialect used, and `pieces` has both splits of the counterexample."""

    entry: Entry
    reading: str
    verdict: SplitVerdict
    pieces: tuple[list[str], ...] = ()


def dialect_of(entry: Entry) -> Dialect | None:
    """Returns the dialect of an entry's regex engine, or None if that engine has no dialect here."""
    engine = entry.get("engine", "oniguruma")
    return next((dialect for start, dialect in DIALECTS.items() if engine.startswith(start)), None)


def model_of(entry: Entry, dialect: Dialect) -> Model:
    """Returns a model with an entry's pre-tokenizer, whose patterns are read in `dialect`."""
    definition = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": entry["steps"]},
        "model": {"type": "BPE", "vocab": {"a": 0}, "merges": []},
    }
    model = tokenizer_json.read(json.dumps(definition).encode(), entry["name"])
    steps = tuple(
        replace(step, pattern=Pattern(step.pattern.source, dialect))
        if isinstance(step, Split) and step.pattern.dialect is not Dialect.LITERAL
        else step
        for step in model.pre_tokenizers
    )
    return replace(model, pre_tokenizers=steps, unicode=UnicodeVersions(digits=16), quirks=frozenset(Quirk))


def decide(entry: Entry, original: Entry) -> Claim:
    """Decides whether a rewrite splits every text as its original does."""
    known, original_dialect = dialect_of(entry), dialect_of(original)
    reading = str(known or "nominal")
    if original_dialect is None:
        return Claim(entry, reading, SplitVerdict(None, None, f"{original['engine']} is not a dialect"))
    try:
        first = model_of(original, original_dialect)
        rewrites = [model_of(entry, dialect) for dialect in ((known,) if known else READINGS)]
        verdicts = [compare_splits(first, rewrite) for rewrite in rewrites]
    except EquivalenceError as error:
        return Claim(entry, reading, SplitVerdict(None, None, str(error)))
    if len({verdict.equal for verdict in verdicts}) > 1:
        return Claim(entry, reading, SplitVerdict(None, None, "it depends on the reading"))
    if (text := verdicts[0].text) is None:
        return Claim(entry, reading, verdicts[0])
    return Claim(
        entry, reading, verdicts[0], (Reference(first).split(text), Reference(rewrites[0]).split(text))
    )


def claims_in(pipelines: dict[str, list[Entry]]) -> list[Claim]:
    """Decides every entry that claims to be equivalent to another."""
    entries = {entry["name"]: entry for entry in pipelines["families"] + pipelines["rewrites"]}
    claiming = (entry for entry in entries.values() if "claims_equivalent_to" in entry)
    return [decide(entry, entries[entry["claims_equivalent_to"]]) for entry in claiming]


def _character(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"<byte {ord(character) - 0xDC00:X}>"
    plain = "!" <= character <= "~" and character not in "|`"
    return {" ": "\u2423", "\n": "\\n"}.get(character, character if plain else f"<U+{ord(character):04X}>")


def _code(text: str) -> str:
    return f"`{''.join(map(_character, text))}`"


def _row(claim: Claim) -> str:
    entry, verdict = claim.entry, claim.verdict
    word = {True: "equal", False: "**differs**", None: f"undecided: {verdict.reason}"}[verdict.equal]
    pieces = [" ".join(map(_code, side)) or "none" for side in claim.pieces] or ["", ""]
    text = "" if verdict.text is None else _code(verdict.text)
    cells = (
        entry["name"],
        entry["claims_equivalent_to"],
        claim.reading,
        word.replace("|", "\\|"),
        text,
        *pieces,
        entry["source"],
    )
    return f"| {' | '.join(cells)} |\n"


def page(claims: list[Claim]) -> str:
    """Returns the content of docs/rewrites.md."""
    counts = Counter(claim.verdict.equal for claim in claims)
    summary = f"of {len(claims)}, {counts[True]} do, {counts[False]} do not and {counts[None]} are undecided"
    return INTRODUCTION.format(summary=summary) + "".join(map(_row, claims))


@click.command(help=__doc__)
@click.argument("pipelines", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=PAGE)
def main(pipelines: Path, out: Path) -> None:
    try:
        claims = claims_in(json.loads(pipelines.read_text(encoding="utf-8-sig")))
    except KeyError as error:
        raise click.UsageError(f"{pipelines} lacks the field or the entry {error}.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise click.UsageError(f"{pipelines} is not a list of pipelines: {error}") from None
    write_atomically(out, page(claims).encode())
    click.echo(f"Wrote {len(claims)} verdicts to {out}")


if __name__ == "__main__":
    main()
