"""bpe.cpp's `.bpe`: the split bytes, the vocabulary's size, then a merge per line as two ids.

Ids 0 to 255 are the bytes, and merge i makes id 256 + i.
"""

import codecs

from equivalence.errors import InexpressibleError
from equivalence.formats.encodings import added_tokens
from equivalence.formats.merge_modes import require_plain_bytes, without_lookup
from equivalence.formats.source import MAX_FILE_BYTES, MAX_TOKEN_BYTES, Source, Supplement, quoted
from equivalence.formats.splits import split_bytes_of
from equivalence.model import Bpe, ByList, Model, decoders
from equivalence.model.alphabet import BYTES
from equivalence.model.pre_tokenizers import SplitBytes


def read(source: Source, given: Supplement) -> Model:
    """Reads a `.bpe` file."""
    source.check_count(source.body.count(b"\n"), "lines")
    split_bytes, *rest = source.body.split(b"\n")
    lines = [(f"line {number}", line) for number, line in enumerate(rest, 2) if line.strip()]
    place, size = lines[0] if lines else ("line 2", b"")
    if not _is_number(size.strip()):
        raise source.error(
            f"expected bpe.cpp's format, with the vocabulary's size here, and found {quoted(size)}. "
            "If this is GPT-2's merge list, which shares the extension, give the encoder.json beside it",
            place,
        )
    if size.endswith(b"\r"):  # Otherwise a carriage return is a split byte like any other.
        split_bytes = split_bytes.removesuffix(b"\r")
    source.check_count(int(size), "entries", place)
    bpe = _merged(source, lines[1:])
    if int(size) != 255 + len(lines):
        raise source.error(
            f"the size is {int(size):,}, but the bytes and merges make {255 + len(lines):,}", place
        )
    # `lint` has a rule for these, which shows an example.
    if source.defects is None and (crossing := _crossing_merge(bpe, split_bytes)):
        raise source.error(
            f"{crossing}. bpe.cpp's encoder applies such a merge, although line 1 forbids it. "
            "Remove the merge, or remove that byte from line 1"
        )
    return Model(
        source.name,
        bpe,
        (SplitBytes(split_bytes),),
        added_tokens=added_tokens(given.special_tokens),
        decoders=(decoders.ByteLevel(),),
        origin=source.origin("bpe"),
    )


def serialize(model: Model) -> bytes:
    """The model as a `.bpe` file. Raises InexpressibleError if that would be another tokenizer."""
    split_bytes = split_bytes_of(model)
    if b"\n" in split_bytes or split_bytes.startswith(codecs.BOM_UTF8):
        raise InexpressibleError("its first line cannot hold these split bytes")
    require_plain_bytes(model.as_bpe())
    bpe = without_lookup(model)
    if crossing := _crossing_merge(bpe, split_bytes):
        raise InexpressibleError(f"{crossing}, and bpe.cpp's encoder would apply it")
    merges, ids = bpe.listed_merges, bpe.vocabulary
    tokens = BYTES + [left + right for left, right in merges]
    special_ids = {token.id for token in model.added_tokens}
    if (
        any(ids.get(token) != token_id for token_id, token in enumerate(tokens))
        or any(max(ids[left], ids[right]) > ids[left + right] for left, right in merges)
        or any(
            i >= len(tokens) and i not in special_ids for i in (*ids.values(), *bpe.foreign_entries.values())
        )
    ):
        raise InexpressibleError("its ids must be the 256 bytes in order, then one for each merge in order")
    lines = [
        split_bytes,
        b"%d" % len(tokens),
        *(b"%d %d" % (ids[left], ids[right]) for left, right in merges),
    ]
    return b"\n".join(lines) + b"\n"


def _crossing_merge(bpe: Bpe, split_bytes: bytes) -> str | None:
    """Describes the first merge whose right side starts with a split byte. Training never makes one."""
    for left, right in bpe.listed_merges:
        if right[:1] in split_bytes:
            merge = f"{quoted(left)} + {quoted(right)} (id {bpe.vocabulary[left + right]})"
            return f"the merge {merge} crosses the cut before the split byte {quoted(right[:1])}"
    return None


def _merged(source: Source, lines: list[tuple[str, bytes]]) -> Bpe:
    tokens, merges, total_bytes = list(BYTES), [], 0
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    for place, line in lines:
        fields = line.split(maxsplit=2)
        if len(fields) != 2 or not all(map(_is_number, fields)):
            raise source.error(f"expected two ids, and found {quoted(line)}", place)
        if (latest := max(map(int, fields))) >= len(tokens):
            raise source.error(f"the merge names id {latest}, which no line before it makes", place)
        left, right = (tokens[int(field)] for field in fields)
        token = left + right
        total_bytes += len(token)
        if len(token) > MAX_TOKEN_BYTES:
            raise source.error(f"the merge makes a token over the limit of {MAX_TOKEN_BYTES:,} bytes", place)
        if total_bytes > MAX_FILE_BYTES:
            raise source.error(f"the tokens so far are over the limit of {MAX_FILE_BYTES >> 20} MiB", place)
        if vocabulary.setdefault(token, len(tokens)) == len(tokens):
            merges.append((left, right))
        else:
            source.defect(
                "duplicate-entry", place, f"{quoted(token)} is id {vocabulary[token]} already", token
            )
        tokens.append(token)
    return Bpe(vocabulary, ByList(tuple(merges)))


def _is_number(field: bytes) -> bool:
    return field.isdigit() and len(field) <= 20
