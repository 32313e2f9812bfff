"""Random pairs of small models of the other algorithms: a model, and a conversion or a small edit of it."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from equivalence.errors import InexpressibleError
from equivalence.formats.counterparts import for_sentencepiece, for_tokenizers
from equivalence.model import (
    AddedToken,
    ByList,
    Dialect,
    EntryType,
    Model,
    Pattern,
    Quirk,
    UnigramRules,
    decoders,
)
from equivalence.model.normalizers import Lowercase, Prepend, SentencePiece
from equivalence.model.pre_tokenizers import Bert, Metaspace, PrependScheme, Split, WhitespaceSplit
from tests.proof.small_models import (
    MARK_SPACES,
    MARKER,
    listed,
    model,
    retyped,
    scored,
    texts,
    unigram,
    word_level,
    word_piece,
)

SPLITS = [(), (), (Split(Pattern("a+")),), (Split(Pattern("(?s).{1,2}")),), (Split(Pattern("c")),)]
TYPES = [EntryType.UNUSED, EntryType.USER_DEFINED, EntryType.CONTROL, EntryType.NORMAL]


def words(rng, alphabet, most):
    """Distinct words, most of them two earlier ones joined."""
    found = list(alphabet)
    for _ in range(rng.randint(1, most)):
        word = rng.choice(found) + rng.choice(found)
        found += [word] * (len(word) <= 5 and word not in found)
    return found


def with_one(values, rng, choices):
    """The values with one of the last ones replaced."""
    at = len(values) - 1 - rng.randrange(min(len(values), 8))
    return (*values[:at], rng.choice(choices), *values[at + 1 :])


def edited(rng, algorithm):
    return replace(
        algorithm,
        **rng.choice(
            [
                *[{"scores": with_one(algorithm.scores, rng, [*algorithm.scores, -0.0, -2.5])}] * 3,
                {"scores": tuple(2 * score for score in algorithm.scores)},
                {"types": with_one(algorithm.types, rng, TYPES)},
                {"entries": with_one(algorithm.entries, rng, [b"ccc", b"cb", b"d"])},
                {"unknown_id": None},
                {"byte_fallback": False},
                {},
            ]
        ),
    )


def scored_vocabulary(rng, make, alphabet):
    levels = rng.choice([1, 2, 3, 50])
    entries = {word: -float(rng.randint(0, levels)) for word in words(rng, alphabet, 14)}
    if rng.random() < 0.2:
        del entries[alphabet[0]]
    algorithm = make(entries, byte_fallback=rng.random() < 0.4)
    for _ in range(rng.choice([0, 0, 1, 2])):
        algorithm = replace(
            algorithm, types=(*algorithm.types[:1], *with_one(algorithm.types[1:], rng, TYPES))
        )
    return algorithm


def scored_pair(rng):
    alphabet = rng.choice(["a", "ab", "ab", "a\xe9"])
    a = Model("a", scored_vocabulary(rng, scored, alphabet), rng.choice(SPLITS))
    b = replace(a, algorithm=edited(rng, a.algorithm)) if rng.random() < 0.5 else a
    with suppress(InexpressibleError):
        if rng.random() < 0.6:
            b = for_tokenizers(b)
            if rng.random() < 0.3:
                merges = b.algorithm.listed_merges
                b = replace(
                    b, algorithm=replace(b.algorithm, order=ByList((*rng.sample(merges, len(merges)),)))
                )
            if rng.random() < 0.3:
                a = for_sentencepiece(b)
    if rng.random() < 0.2:
        b = replace(b, pre_tokenizers=rng.choice(SPLITS))
    return a, b, [*texts(alphabet, 14 if alphabet == "a" else 7), *texts(alphabet + "cd", 3)]


def unigram_pair(rng):
    algorithm = replace(scored_vocabulary(rng, unigram, "ab"), rules=rng.choice(list(UnigramRules)))
    a = Model("a", algorithm, rng.choice(SPLITS))
    other = rng.choice([edited(rng, algorithm)] * 5 + [replace(algorithm, rules=UnigramRules.TOKENIZERS)])
    return a, replace(a, algorithm=other), [*texts("ab", 6), *texts("abcd", 3), "<unk>", "<0x64>"]


def words_pair(rng):
    starts, continuing = words(rng, "ab", 6), words(rng, "ab#", 4)
    entries = [*starts, *("##" + word for word in continuing)]
    other = with_one(entries, rng, [*entries, "a#", "##aa", "aaa", "b", "##"])
    prefix = rng.choice(["##", "##", "#", "", "@"])
    if rng.random() < 0.5:
        other = [entry.replace("##", prefix, 1) for entry in entries]
    limits = [rng.choice([3, 100, 100, 100, 100, None]) for _ in "ab"]
    first = word_piece(*entries, max_characters=limits[0])
    second = word_piece(*other, max_characters=limits[1], continuing_prefix=prefix.encode())
    if rng.random() < 0.3:
        first, second = word_level(*entries), word_level(*other)
    second = replace(second, unknown_token=rng.choice([b"[UNK]"] * 8 + [b"a", b"none"]))
    split = rng.choice([*SPLITS, (Bert(),), (Bert(),), (Bert(),)])
    return Model("a", first, split), Model("b", second, split), texts("ab#@", 4)


def spacing_pair(rng):
    """One vocabulary under two ways to mark spaces."""
    algorithm = scored_vocabulary(rng, scored, "a" + MARKER)
    user_defined = tuple(algorithm.texts_of(EntryType.USER_DEFINED))
    flags = [rng.random() < chance for chance in (0.5, 0.5, 0.8, 0.2)]
    step = SentencePiece(b"", *flags, user_defined + ("a  a",) * (rng.random() < 0.1))
    added = rng.choice([(), (), (AddedToken("b", 900, rng.random() < 0.5, normalized=rng.random() < 0.5),)])
    original = Model("a", algorithm, (), (step,), added)

    def marking():
        normalizers = rng.choice([(), (), (Prepend(MARKER),), (MARK_SPACES,), (Prepend(" "), MARK_SPACES)])
        metaspace = Metaspace(prepend=rng.choice(list(PrependScheme)), split=rng.random() < 0.5)
        return replace(
            original, normalizers=normalizers, pre_tokenizers=rng.choice([(), (metaspace,), (metaspace,)])
        )

    a, b = rng.choice(
        [(original, original), (original, original), (original, marking()), (marking(), marking())]
    )
    with suppress(InexpressibleError):
        b = for_tokenizers(b) if a is b or rng.random() < 0.5 else b
    return a, b, [*texts("a " + MARKER, 5), *texts("ab ", 4)]


def shadowing_pair(rng):
    """User-defined entries that are added tokens too, as in a GGUF, against a merge list with those added tokens."""
    texts_of = rng.sample(["b", "ab", "bb", "a" + MARKER, "ba"], rng.randint(1, 3))
    algorithm = scored(dict.fromkeys(["a", MARKER, "aa", *texts_of], 0.0))
    for text in texts_of[:2]:
        algorithm = retyped(algorithm, text, EntryType.USER_DEFINED)
    added = tuple(
        AddedToken(text, algorithm.vocabulary[text.encode()], *(rng.random() < 0.15 for _ in range(5)))
        for text in texts_of
    )
    step = SentencePiece(add_dummy_prefix=rng.random() < 0.5, remove_extra_whitespaces=False)
    a = Model("a", algorithm, (), (step,), added)
    return a, for_tokenizers(a), texts("ab ", 5)


def stripping_pair(rng):
    """Added tokens that take the whitespace beside them in only one model."""
    contents = rng.sample(["b", "b", "ab", " b", "b ", "B"], rng.randint(1, 2))
    tokens = [
        AddedToken(text, 900 + i, rng.random() < 0.5, rng.random() < 0.3) for i, text in enumerate(contents)
    ]
    normalizers = rng.choice([(), (Lowercase(),), (MARK_SPACES,), (Prepend("a"),)])
    splits = rng.choice(
        [(), (Bert(),), (WhitespaceSplit(), Metaspace(prepend=rng.choice(list(PrependScheme))))]
    )
    a = Model("a", word_piece("a", "##a", "##b", MARKER, "## "), splits, normalizers, tuple(tokens))
    tokens[0] = replace(tokens[0], lstrip=rng.random() < 0.6, rstrip=rng.random() < 0.6)
    return a, replace(a, added_tokens=tuple(tokens)), texts("ab \n", 4)


DECODERS = [
    None,
    (),
    (decoders.Fuse(),),
    (decoders.ByteLevel(),),
    (decoders.Metaspace(),),
    (decoders.Metaspace(prepend=PrependScheme.NEVER),),
    (decoders.Replace(Pattern(MARKER, Dialect.LITERAL), " "), decoders.Fuse()),
    (decoders.Replace(Pattern(MARKER), " "),),
    (decoders.SentencePiece(),),
    (decoders.WordPiece(),),
]


def decoding_pair(rng):
    """Two models, and every short sequence of some of their ids."""
    by_score = scored({"a": 0.0, MARKER: 0.0, MARKER + "a": 0.0, "\u0120": 0.0})
    algorithms = [
        by_score,
        edited(rng, by_score),
        listed("a b"),
        word_piece("a", MARKER, MARKER + "a", "\u0120"),
    ]
    choices = {
        "algorithm": algorithms,
        "decoders": DECODERS,
        "added_tokens": [
            (),
            *((AddedToken(text, i, special),) for text, i, special in product("a\u0120", (1, 300), (0, 1))),
        ],
        "quirks": [frozenset(), frozenset(Quirk)],
        "control_tokens": [(), ((300, "a"),)],
    }
    a = replace(model(listed()), **{field: rng.choice(values) for field, values in choices.items()})
    b = replace(
        a, **{field: rng.choice(choices[field]) for field in rng.sample(list(choices), rng.randint(1, 2))}
    )
    return (
        a,
        b,
        [ids for size in range(3) for ids in product([0, 1, 2, 3, 4, 32, 195, 256, 300], repeat=size)],
    )
