"""The sets that `\\p{...}` and `[:name:]` stand for."""

import re
from functools import cache

from equivalence.errors import suggestion
from equivalence.model.pattern import Dialect
from equivalence.patterns.cursor import Cursor, quoted_pattern
from equivalence.patterns.dialects import ENGINES, FANCY, ascii_set
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

_ASCII_POSIX = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\0\x7f",
    "blank": "\t\t  ",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}


# These ignore case, spaces, hyphens and underscores in a property's name.
_LOOSE_DIALECTS = ENGINES | {Dialect.PYTHON}


def _loose(name: str) -> str:
    return re.sub("[ _-]", "", name).lower()


@cache
def _names(table: str, version: int, *, loose: bool) -> dict[str, str]:
    """Maps each way to write a name to the name that `tables` uses."""
    aliases = tables.aliases(table)
    if table == "categories":
        shorts = (*tables.CATEGORIES, "LC", *"LMNPSZC")
        names = {name: short for short in shorts for name in (short, aliases[short])}
    else:
        longs = tables.scripts(version) if table == "scripts" else tables.binary_properties(version)
        names = {name: long for name, long in aliases.items() if long in longs} | {
            long: long for long in longs
        }
    return {_loose(name): known for name, known in names.items()} if loose else names


def property_set(cursor: Cursor, text: str) -> CharSet:
    """The set of `\\p{text}`: a general category, a script or a binary property."""
    dialect, version = cursor.dialect, cursor.version
    key, _, name = text.rpartition("=")
    if key and dialect is Dialect.ONIGURUMA:
        raise cursor.error(
            f"Oniguruma does not have the property {quoted_pattern(text)}. Leave out the part before `=`"
        )
    if key and dialect not in FANCY | {Dialect.PYTHON, Dialect.JAVASCRIPT}:
        raise cursor.refusal(f"the property {quoted_pattern(text)}")
    key, loose = _loose(key), dialect in _LOOSE_DIALECTS
    category, script, binary = (
        _names(table, version, loose=loose).get(_loose(name) if loose else name)
        for table in ("categories", "scripts", "properties")
    )
    plain = dialect in (Dialect.RE2, Dialect.DOTNET)
    if category and key in ("", "gc", "generalcategory") and (category == name or not plain):
        members = tables.category(category, version)
        # RE2 has no table of unassigned code points.
        return members - tables.category("Cn", version) if dialect is Dialect.RE2 else members
    if script and (key in ("sc", "script") or not (key or dialect in (Dialect.JAVASCRIPT, Dialect.DOTNET))):
        return tables.script(script, version)
    if script and key in ("scx", "scriptextensions"):
        return tables.script_extensions(script, version)
    if not key and not plain:
        match _loose(name):
            case "any":
                return SCALARS
            case "ascii":
                return ascii_set(_ASCII_POSIX["ascii"])
            case "assigned":
                return SCALARS - tables.category("Cn", version)
            case _ if binary:
                return tables.binary_property(binary, version)
    hint = suggestion(name, [*tables.aliases("categories").values(), *tables.scripts(version)])
    raise cursor.error(
        f"{quoted_pattern(text)} is not a category, script or property that is known for this dialect.{hint}"
    )


def posix_set(cursor: Cursor, name: str) -> CharSet:
    """The set of `[:name:]`: ASCII in fancy-regex and RE2, Unicode in Oniguruma."""
    if name in _ASCII_POSIX and (cursor.dialect in FANCY | {Dialect.RE2} or name in ("ascii", "xdigit")):
        return ascii_set(_ASCII_POSIX[name])
    if cursor.dialect is Dialect.ONIGURUMA:
        match name:
            case "alpha" | "upper" | "lower" | "space":
                return property_set(cursor, name)
            case "digit":
                return property_set(cursor, "Nd")
            case "cntrl":
                return property_set(cursor, "Cc")
            case "alnum":
                return property_set(cursor, "alpha") | property_set(cursor, "Nd")
            case "blank":
                return property_set(cursor, "Zs") | CharSet.of("\t")
            case "punct":
                return property_set(cursor, "P") | property_set(cursor, "S")
    raise cursor.refusal(f"the POSIX class `[:{name}:]`")
