"""The entries that have a role other than matching text, such as `<s>`, `<0x41>` and `[UNK]`."""

from equivalence.model import EntryType, Model, Scored, WordLevel, WordPiece


def reserved_entries(model: Model) -> dict[str, EntryType]:
    """The type of each entry that is not a normal one, by its spelling. Added tokens are not included."""
    reserved = {name: EntryType.CONTROL for _, name in model.control_tokens}
    match model.algorithm:
        case Scored(entries=entries, types=types, unknown_id=unknown_id):
            rows = zip(entries, types, strict=True)
            reserved |= {entry.decode(): kind for entry, kind in rows if kind is not EntryType.NORMAL}
            if unknown_id is not None:
                reserved[entries[unknown_id].decode()] = EntryType.UNKNOWN
        case WordPiece(unknown_token=unknown) | WordLevel(unknown_token=unknown) if unknown:
            reserved[unknown.decode()] = EntryType.UNKNOWN
    return reserved
