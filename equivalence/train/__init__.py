"""Greedy BPE training: join the commonest pair of neighbours, and repeat.

The result depends only on how often each piece occurs. Of equally common pairs, the one with the lowest left
id wins, and then the lowest right id. A pair is passed over if its token is an entry already, as when the
text spells out the unknown token.

Ids run in this order: the 256 bytes of a byte-level model; the unknown token; the 256 fallback tokens; the
other starting symbols; one token for each merge; the added tokens.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

import numpy as np

from equivalence.errors import EquivalenceError
from equivalence.fast.encoder import FastEncoder, groups_of
from equivalence.fast.jit import Array
from equivalence.fast.strings import tally
from equivalence.model import Bpe, ByList, Model, Origin
from equivalence.model.algorithm import algorithm_name
from equivalence.model.alphabet import BYTE_ENTRIES, BYTES, to_stand_ins
from equivalence.train.greedy import NONE, Greedy

# Training takes about 100 bytes of memory for each of these.
MAX_DISTINCT_BYTES = 1 << 27
# The pieces of about this much text are counted at a time.
_GROUP_CHARACTERS = 1 << 23

# A starting symbol is `4 * its byte or code point`, plus these.
_PREFIXED, _SUFFIXED = 1, 2


def train(texts: Iterable[str], template: Model, size: int, *, alphabet: int | None = None) -> Model:
    """Trains a model on the texts. It has the pipeline and BPE settings of `template`, and `size` entries, not
    counting added tokens.

    It has fewer entries if the text runs out of pairs. A character-level model starts from every symbol of the
    text, or from only the `alphabet` commonest ones. No merge joins across a symbol that is left out.
    """
    if not isinstance(bpe := template.algorithm, Bpe):
        raise EquivalenceError(
            f"Only BPE by ranks or merges can be trained, and the template is {algorithm_name(bpe)}. "
            "Take a model such as cl100k or llama2 as the template."
        )
    pieces = _count_pieces(texts, template)
    symbols, joined, weights = _symbols(pieces, bpe)
    vocabulary, ids = _starting_entries(bpe, np.bincount(symbols, weights, minlength=1024), alphabet)
    if size < len(vocabulary):
        advice = "" if bpe.byte_level else ", or limit the alphabet"
        raise EquivalenceError(
            f"A size of {size} is too small: the model starts with {len(vocabulary)} entries. "
            f"Ask for at least that many{advice}."
        )
    tokens = ids[symbols]
    joined &= (tokens != NONE) & (np.roll(tokens, -1) != NONE)
    size = min(size, len(vocabulary) + len(tokens))
    merges = _learn(Greedy(tokens, joined, weights, size), vocabulary, size, bpe.continuing_prefix)
    return _with_bpe(template, replace(bpe, vocabulary=vocabulary, order=ByList(merges), foreign_entries={}))


def _count_pieces(texts: Iterable[str], template: Model) -> Counter[bytes]:
    encoder = FastEncoder(template)
    counts: Counter[bytes] = Counter()
    for group in groups_of(texts, _GROUP_CHARACTERS):
        for counted in tally(encoder.pieces(group, special=True)):
            counts.update(counted)
        if sum(map(len, counts)) > MAX_DISTINCT_BYTES:
            raise EquivalenceError(
                f"The distinct pieces of the text exceed {MAX_DISTINCT_BYTES:,} bytes. Train on less text."
            )
    return counts


def _symbols(pieces: Counter[bytes], bpe: Bpe) -> tuple[Array, Array, Array]:
    """Three arrays: the symbols of all pieces end to end, whether each has a right neighbour, and its piece's
    count.
    """
    content = b"".join(pieces)
    lengths = np.array([len(piece if bpe.byte_level else piece.decode()) for piece in pieces], np.int64)
    if bpe.byte_level:
        symbols = np.frombuffer(content, np.uint8).astype(np.int32) * 4
    else:
        symbols = np.frombuffer(content.decode().encode("utf-32-le"), "<i4") * 4
    joined = np.ones(len(symbols), np.bool_)
    joined[np.cumsum(lengths) - 1] = False
    if bpe.continuing_prefix:
        symbols[np.roll(joined, 1)] += _PREFIXED
    if bpe.end_of_word_suffix:
        symbols[~joined] += _SUFFIXED
    return symbols, joined, np.repeat(np.array(list(pieces.values()), np.int64), lengths)


def _starting_entries(bpe: Bpe, counts: Array, alphabet: int | None) -> tuple[dict[bytes, int], Array]:
    """The vocabulary before any merge, and the id of each symbol."""
    entries = list(BYTES) if bpe.byte_level else []
    if bpe.unknown_token is not None:
        entries.append(bpe.unknown_token)
    if bpe.byte_fallback:
        entries += BYTE_ENTRIES
    if bpe.byte_level:
        affixes = _PREFIXED * bool(bpe.continuing_prefix) + _SUFFIXED * bool(bpe.end_of_word_suffix)
        kept = [symbol for symbol in range(1024) if symbol & 3 & ~affixes == 0]
    else:
        seen = np.flatnonzero(counts)
        kept = sorted(seen[np.argsort(-counts[seen], kind="stable")][:alphabet].tolist())
    vocabulary = {entry: token_id for token_id, entry in enumerate(dict.fromkeys(entries))}
    ids = np.full(len(counts), NONE, np.int32)
    for symbol in kept:
        entry = bytes([symbol // 4]) if bpe.byte_level else chr(symbol // 4).encode()
        if symbol & _PREFIXED:
            entry = bpe.continuing_prefix + entry
        if symbol & _SUFFIXED:
            entry += bpe.end_of_word_suffix
        ids[symbol] = vocabulary.setdefault(entry, len(vocabulary))
    return vocabulary, ids


def _learn(
    greedy: Greedy, vocabulary: dict[bytes, int], size: int, prefix: bytes
) -> tuple[tuple[bytes, bytes], ...]:
    """Grows `vocabulary` to `size` entries and returns the merges that made them."""
    tokens = list(vocabulary)
    merges = []
    token_id = NONE
    while len(tokens) < size and (pair := greedy.next_pair(token_id)):
        left, right = tokens[pair[0]], tokens[pair[1]]
        token = left + right.removeprefix(prefix)
        if token in vocabulary:
            token_id = NONE
            continue
        vocabulary[token] = token_id = len(tokens)
        tokens.append(token)
        merges.append((left, right))
    return tuple(merges)


def _with_bpe(template: Model, bpe: Bpe) -> Model:
    """The template with the new vocabulary, and its added tokens numbered as tokenizers would number them."""
    ids: dict[str, int] = {}
    unused = count(len(bpe.vocabulary))
    for content in dict.fromkeys(token.content for token in template.added_tokens):
        entry = content.encode()
        # tokenizers looks an added token up by its spelling, and a byte-level file spells "\n" as "Ċ".
        is_entry = entry in bpe.vocabulary and (not bpe.byte_level or to_stand_ins(entry) == content)
        ids[content] = bpe.vocabulary[entry] if is_entry else next(unused)
    renumbered = {token.id: ids[token.content] for token in template.added_tokens}
    for token_id in (*template.prefix_ids, *template.suffix_ids):
        if token_id not in renumbered:
            raise EquivalenceError(
                f"{template.name} wraps each text in the id {token_id}, which is not an added token and so "
                "has no meaning in a new vocabulary. Make it an added token."
            )
    return replace(
        template,
        algorithm=bpe,
        added_tokens=tuple(replace(token, id=renumbered[token.id]) for token in template.added_tokens),
        prefix_ids=tuple(renumbered[token_id] for token_id in template.prefix_ids),
        suffix_ids=tuple(renumbered[token_id] for token_id in template.suffix_ids),
        origin=Origin(),
    )
