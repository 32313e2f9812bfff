"""The sets that `\\p{...}` and `[:name:]` stand for."""

import re
from contextlib import suppress

from equivalence.errors import suggestion
from equivalence.model.pattern import Dialect
from equivalence.patterns.dialects import ENGINES, FANCY, ascii_set
from equivalence.patterns.source import Source, quoted
from equivalence.unicode import tables
from equivalence.unicode.charset import SCALARS, CharSet

_CATEGORIES = dict(
    entry.split("=")
    for entry in """
    L=Letter LC=Cased_Letter Lu=Uppercase_Letter Ll=Lowercase_Letter Lt=Titlecase_Letter Lm=Modifier_Letter
    Lo=Other_Letter M=Mark Mn=Nonspacing_Mark Mc=Spacing_Mark Me=Enclosing_Mark N=Number Nd=Decimal_Number
    Nl=Letter_Number No=Other_Number P=Punctuation Pc=Connector_Punctuation Pd=Dash_Punctuation
    Ps=Open_Punctuation Pe=Close_Punctuation Pi=Initial_Punctuation Pf=Final_Punctuation
    Po=Other_Punctuation S=Symbol Sm=Math_Symbol Sc=Currency_Symbol Sk=Modifier_Symbol So=Other_Symbol
    Z=Separator Zs=Space_Separator Zl=Line_Separator Zp=Paragraph_Separator C=Other Cc=Control Cf=Format
    Cs=Surrogate Co=Private_Use Cn=Unassigned
    """.split()  # noqa: SIM905
)
_ALIASES = {"alpha": "Alphabetic", "upper": "Uppercase", "lower": "Lowercase", "space": "White_Space"}
_ALIASES |= {name.replace("_", "").lower(): name for name in _ALIASES.values()}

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


def _loose(name: str) -> str:
    return re.sub("[ _-]", "", name).lower()


def property_set(source: Source, text: str) -> CharSet:
    """The set of `\\p{text}`: a general category, a script or a binary property."""
    dialect, version = source.dialect, source.version
    key, _, name = text.rpartition("=")
    if key and dialect not in FANCY | {Dialect.PYTHON, Dialect.JAVASCRIPT}:
        raise source.refusal(f"the property {quoted(text)}")
    key, spelling = _loose(key), _loose if dialect in ENGINES | {Dialect.PYTHON} else str
    wanted = spelling(name)
    categories_only = dialect in (Dialect.RE2, Dialect.DOTNET)
    if key in ("", "gc", "generalcategory"):
        for short, long in _CATEGORIES.items():
            if wanted == spelling(short) or (wanted == spelling(long) and not categories_only):
                members = tables.category(short, version)
                # RE2 has no table of unassigned code points.
                return members - tables.category("Cn", version) if dialect is Dialect.RE2 else members
    bare_scripts = dialect not in (Dialect.JAVASCRIPT, Dialect.DOTNET)
    if key in ("sc", "script") or (not key and bare_scripts):
        for script, members in tables.scripts(version).items():
            if wanted == spelling(script):
                return members
    if not key and not categories_only and (binary := _binary(name, version)) is not None:
        return binary
    hint = suggestion(name, [*_CATEGORIES.values(), *tables.scripts(version)])
    raise source.error(f"the property {quoted(text)} is not a category, script or property known here.{hint}")


def _binary(name: str, version: int) -> CharSet | None:
    match _loose(name):
        case "any":
            return SCALARS
        case "ascii":
            return ascii_set(_ASCII_POSIX["ascii"])
        case "assigned":
            return SCALARS - tables.category("Cn", version)
    with suppress(KeyError):
        return tables.binary_property(_ALIASES.get(_loose(name), name), version)
    return None


def posix_set(source: Source, name: str) -> CharSet:
    """The set of `[:name:]`: ASCII in fancy-regex and RE2, Unicode in Oniguruma."""
    if name in _ASCII_POSIX and (source.dialect in FANCY | {Dialect.RE2} or name in ("ascii", "xdigit")):
        return ascii_set(_ASCII_POSIX[name])
    if source.dialect is Dialect.ONIGURUMA:
        match name:
            case "alpha" | "upper" | "lower" | "space":
                return property_set(source, name)
            case "digit":
                return property_set(source, "Nd")
            case "cntrl":
                return property_set(source, "Cc")
            case "alnum":
                return property_set(source, "alpha") | property_set(source, "Nd")
            case "blank":
                return property_set(source, "Zs") | CharSet.of("\t")
            case "punct":
                return property_set(source, "P") | ascii_set(_ASCII_POSIX["punct"])
    raise source.refusal(f"the POSIX class `[:{name}:]`")
