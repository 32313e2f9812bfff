"""Generate equivalence/unicode/data from the Unicode Character Database. Needs npm, node and unicodedata2.

Properties and case mappings come from the npm packages `@unicode/unicode-N.0.0`, a file per version.
Decompositions and combining classes come from unicodedata2. Unicode never changes those of an assigned
character, so the newest data serves every version.
"""

import gzip
import importlib
import json
import shutil
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

from equivalence.files import write_atomically
from equivalence.unicode.charset import CODE_POINTS, CharSet
from equivalence.unicode.tables import CATEGORIES, DATA, VERSIONS

_ALIASES = ("unicode-property-aliases", "unicode-property-value-aliases")
_UNUSED_PROPERTIES = ("Expands_On", "InCB", "NFKC_", "Changes_When_NFKC")

_DUMP_VERSION = """
import { existsSync, readdirSync } from "node:fs";
const root = `./node_modules/@unicode/unicode-${process.argv[1]}.0.0`;
const load = async (path) => (await import(`${root}/${path}`)).default;
const dump = {};
for (const table of ["General_Category", "Script", "Script_Extensions", "Binary_Property"]) {
  dump[table] = {};
  for (const name of readdirSync(`${root}/${table}`).sort()) {
    const path = `${table}/${name}/ranges.mjs`;
    if (!existsSync(`${root}/${path}`)) continue;
    dump[table][name] = (await load(path)).map((r) => [r.begin, r.end - 1]);
  }
}
for (const table of ["Case_Folding/C", "Case_Folding/S", "Case_Folding/F", "Simple_Case_Mapping/Lowercase",
                     "Special_Casing/Lowercase"]) {
  dump[table] = [...(await load(`${table}/code-points.mjs`))].map(([from, to]) => [from, [to].flat()]);
}
console.log(JSON.stringify(dump));
"""

_DUMP_ALIASES = """
import properties from "unicode-property-aliases";
import values from "unicode-property-value-aliases";
console.log(JSON.stringify({
  categories: Object.fromEntries(values.get("General_Category")),
  scripts: Object.fromEntries(values.get("Script")),
  properties: Object.fromEntries(properties),
}));
"""


def _run(folder: str, program: str, *arguments: str) -> bytes:
    command = [shutil.which(program) or program, *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def _node(folder: str, script: str, *arguments: str) -> Any:
    return json.loads(_run(folder, "node", "--input-type=module", "--eval", script, *arguments))


def _steps(ranges: list[tuple[int, int]]) -> str:
    """Returns a set as the distances between its edges, which compress far better than the edges themselves."""
    return " ".join(str(b - a) for a, b in pairwise((0, *CharSet.of_ranges(ranges).edges)))


def _mapping(*tables: list[tuple[int, list[int]]]) -> dict[str, str]:
    merged = {chr(source): "".join(map(chr, target)) for table in tables for source, target in table}
    return {source: target for source, target in merged.items() if source != target}


def _version_tables(dump: Any, long_names: dict[str, str]) -> dict[str, dict[str, str]]:
    return {
        "categories": {name: _steps(dump["General_Category"][long_names[name]]) for name in CATEGORIES},
        "scripts": {name: _steps(ranges) for name, ranges in dump["Script"].items()},
        "script_extensions": {name: _steps(ranges) for name, ranges in dump["Script_Extensions"].items()},
        "properties": {
            name: _steps(ranges)
            for name, ranges in dump["Binary_Property"].items()
            if not name.startswith(_UNUSED_PROPERTIES)
        },
        "common_folds": _mapping(dump["Case_Folding/C"]),
        "simple_folds": _mapping(dump["Case_Folding/S"]),
        "full_folds": _mapping(dump["Case_Folding/F"]),
        "lowercase": _mapping(dump["Simple_Case_Mapping/Lowercase"], dump["Special_Casing/Lowercase"]),
    }


def _normalization_tables() -> dict[str, dict[str, str]]:
    data = importlib.import_module("unicodedata2")
    if int(data.unidata_version.split(".")[0]) != VERSIONS[-1]:
        raise SystemExit(f"unicodedata2 has Unicode {data.unidata_version}; install {VERSIONS[-1]}.0.0.")
    tables: dict[str, dict[str, str]] = {"classes": {}, "canonical": {}, "compatibility": {}}
    for character in map(chr, range(CODE_POINTS)):
        if data.combining(character):
            tables["classes"][character] = str(data.combining(character))
        fields = data.decomposition(character).split()
        # Hangul syllables decompose by arithmetic.
        if fields and not "\uac00" <= character <= "\ud7a3":
            tagged = fields[0].startswith("<")
            parts = "".join(chr(int(field, 16)) for field in fields[tagged:])
            tables["compatibility" if tagged else "canonical"][character] = parts
    return tables


def _save(name: str, tables: object) -> None:
    content = json.dumps(tables, ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode()
    write_atomically(DATA / f"{name}.json.gz", gzip.compress(content, mtime=0))


def main() -> None:
    """Downloads the npm packages, and writes every table."""
    packages = [f"@unicode/unicode-{version}.0.0" for version in VERSIONS]
    with tempfile.TemporaryDirectory() as folder:
        _run(
            folder, "npm", "install", "--ignore-scripts", "--no-audit", "--prefix", ".", *packages, *_ALIASES
        )
        aliases = _node(folder, _DUMP_ALIASES)
        _save("aliases", aliases)
        for version in VERSIONS:
            dump = _node(folder, _DUMP_VERSION, str(version))
            _save(str(version), _version_tables(dump, aliases["categories"]))
    _save("normalization", _normalization_tables())
    print(f"Wrote {DATA.relative_to(Path(__file__).parent.parent)}")


if __name__ == "__main__":
    main()
