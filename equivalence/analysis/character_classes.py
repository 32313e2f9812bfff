"""The sets of characters that a model's split tells apart."""

from equivalence import patterns
from equivalence.model import Model
from equivalence.model import pre_tokenizers as steps
from equivalence.reference.split import as_splits, script_classes
from equivalence.unicode.charset import CharSet


def character_classes(model: Model) -> list[CharSet]:
    """Every set of characters that the model's pre-tokenizers test for."""
    classes: list[CharSet] = []
    for step in model.pre_tokenizers:
        for split in as_splits(step, model.unicode) or ():
            classes += patterns.charsets(patterns.parse(split.pattern, model.unicode.regex))
        match step:
            case steps.ByteLevel(add_prefix_space=True):
                classes.append(CharSet.of(" "))
            case steps.Metaspace(marker):
                classes += (CharSet.of(" "), CharSet.of(marker))
            case steps.UnicodeScripts():
                classes += script_classes(model.unicode.scripts).values()
            case steps.SplitBytes(split_bytes):
                classes.append(CharSet.of(chr(byte) for byte in split_bytes if byte < 0x80))
    return list(dict.fromkeys(classes))
