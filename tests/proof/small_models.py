"""Small random models, the edits that users make to them, and brute force to judge a verdict by."""

from dataclasses import replace
from itertools import product

from equivalence.inputs.pipelines import random_pipeline, random_text
from equivalence.model import AddedToken, Bpe, ByList, ByRank, Dialect, Model, Pattern, Quirk
from equivalence.model.normalizers import Prepend, Replace
from equivalence.model.pre_tokenizers import Behavior, ByteLevel, Split
from equivalence.model.releases import as_tokenizers_0_23
from equivalence.reference import Reference

BYTES = [bytes([byte]) for byte in range(256)]
MARK_SPACES = Replace(Pattern(" ", Dialect.LITERAL), "\u2581")
PATTERNS = [
    r"[\s\S]+",
    r"[ab]+|c+",
    r"a+|[bc]+",
    r"\w{1,3}",
    r"\w{1,2}",
    r"c?[ab]+|c",
    r"a*b|\w",
    r"\w+?c|\w+",
]


def listed(*merges, entries=(), **settings):
    """`listed("a b", "ab c")`: the bytes, then an entry for each merge and each of `entries`."""
    pairs = tuple(tuple(part.encode() for part in merge.split(" ")) for merge in merges)
    tokens = BYTES + sorted({b"".join(pair) for pair in pairs} | {entry.encode() for entry in entries})
    return Bpe({token: token_id for token_id, token in enumerate(tokens)}, ByList(pairs), **settings)


def ranked(*entries):
    tokens = BYTES + [entry.encode() for entry in entries]
    return Bpe({token: rank for rank, token in enumerate(tokens)}, whole_piece_lookup=True)


def model(bpe, pattern=r"[\s\S]+", behavior=Behavior.ISOLATED, **stages):
    split = Split(Pattern(pattern), behavior, invert=behavior is Behavior.REMOVED)
    return Model("small", bpe, (split, ByteLevel()), **stages)


def without(bpe, entry):
    return replace(bpe, vocabulary={token: i for token, i in bpe.vocabulary.items() if token != entry})


def with_fallback(*merges, **settings):
    pairs = tuple(tuple(part.encode() for part in merge.split()) for merge in merges)
    tokens = [b"<unk>", *(b"<0x%02X>" % byte for byte in range(256)), *(t.encode() for t in "\u2581abc")]
    vocabulary = {token: i for i, token in enumerate([*tokens, b"ab", b"bc", b"abc"])}
    bpe = Bpe(
        vocabulary, ByList(pairs), byte_level=False, unknown_token=b"<unk>", byte_fallback=True, **settings
    )
    return Model("fallback", bpe, normalizers=(Prepend("\u2581"), MARK_SPACES))


def texts(alphabet, longest):
    return ["".join(text) for size in range(longest + 1) for text in product(alphabet, repeat=size)]


def random_bpe(random, alphabet="abc", most=12, longest=4):
    """Often with several merges for one entry, and with merges that come before their parts'."""
    tokens = list(alphabet)
    for _ in range(random.randint(1, most)):
        token = random.choice(tokens) + random.choice(tokens)
        tokens += [token] * (len(token) <= longest and token not in tokens)
    longer = tokens[len(alphabet) :]
    if random.random() < 0.4:
        random.shuffle(longer)
    if random.random() < 0.25:
        return ranked(*longer)
    share = random.choice((0.7, 1))
    merges = [
        f"{token[:cut]} {token[cut:]}"
        for token in longer
        for cut in range(1, len(token))
        if token[:cut] in tokens and token[cut:] in tokens and random.random() < share
    ]
    return listed(*merges, entries=longer, whole_piece_lookup=random.random() < 0.3)


def edited_bpe(bpe, random):
    if isinstance(bpe.order, ByRank):
        entries = sorted(bpe.vocabulary, key=bpe.vocabulary.get)
        merges = [(entry[:cut], entry[cut:]) for entry in entries for cut in range(1, len(entry))]
        merges = [pair for pair in merges if all(part in bpe.vocabulary for part in pair)]
    else:
        merges = list(bpe.listed_merges)
    for _ in range(random.choice((0, 1, 1, 1, 2, 5))):
        if merges:
            merge = merges.pop(random.randrange(len(merges)))
            for _ in range(random.choice((0, 1, 1, 1, 1, 1, 2))):
                merges.insert(random.randint(0, len(merges)), merge)
    lookup = bpe.whole_piece_lookup != (random.random() < 0.15)
    return replace(bpe, order=ByList(tuple(merges)), whole_piece_lookup=lookup)


def merge_pair(random):
    """Two models over "abc" whose merges or patterns differ a little, and every short text."""
    bpe, pattern = random_bpe(random), random.choice(PATTERNS)
    other_pattern = random.choice(PATTERNS) if random.random() < 0.3 else pattern
    other_bpe = edited_bpe(bpe, random) if other_pattern == pattern or random.random() < 0.5 else bpe
    return model(bpe, pattern), model(other_bpe, other_pattern), texts("abc", 6)


def pipeline_pair(random):
    """A model with any steps and flags, the same with one thing changed, and random texts."""
    a, donor = random_pipeline(random), random_pipeline(random)
    b = random.choice(_EDITS)(a, donor, random)
    samples = [random_text(random.choice((a, b)), random) for _ in range(250)]
    return a, b, samples + texts("ab -", 3)


def added_pair(random):
    """Two models whose added tokens differ in one flag, one token or the rules, and every short text."""
    contents = random.sample(texts("a- ", 2)[1:], random.randint(1, 3))
    tokens = [
        AddedToken(text, 900 + i, *(random.random() < 0.35 for _ in range(5)))
        for i, text in enumerate(contents)
    ]
    a = model(listed(), added_tokens=tuple(tokens))
    edits = [
        {"added_tokens": (_flipped(tokens[0], random), *tokens[1:])},
        {"added_tokens": (*tokens[1:], replace(tokens[0], normalized=not tokens[0].normalized))},
        {"added_tokens": tuple(tokens[1:])},
        {"quirks": frozenset(Quirk)},
    ]
    return a, replace(a, **random.choice(edits)), texts("a- ", 5)


def symbol_pair(random):
    """Two models of characters, with affixes and unknown or dropped ones, and every short text."""
    prefix, suffix = random.choice((b"", b"", b"-")), random.choice((b"", b"", b"b"))
    symbols = [
        before + unit + after
        for unit in (b"a", b"b", b"-")
        for before in (b"", prefix)
        for after in (b"", suffix)
    ]
    tokens = [token for token in (*symbols, b"?", b"<0x78>", b"<0x2D>", b"<0x62>") if random.random() < 0.9]
    merges = []
    for _ in range(random.randint(1, 8)):
        merges.append((random.choice(tokens), random.choice(tokens)))
        tokens.append(merges[-1][0] + merges[-1][1][len(prefix) :])
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys(tokens))}
    lookup, unknown, fuse, fallback = (random.random() < 0.4 for _ in range(4))
    bpe = Bpe(
        vocabulary,
        ByList(tuple(merges)),
        False,
        lookup,
        b"?" if unknown else None,
        fuse,
        fallback,
        prefix,
        suffix,
    )
    patterns = random.choices((r"[\s\S]+", r"[abx]+", r"[ax]+|[bx]+", r"..?", r"-"), k=2)
    a, other = (Model("symbols", bpe, (Split(Pattern(pattern)),)) for pattern in patterns)
    edit = random.choice((edited_bpe, edited_bpe, _entry_edited, _setting_edited, None))
    return a, replace(a, algorithm=edit(bpe, random)) if edit else other, texts("abx-", 4)


def _without_one(items, random):
    gone = random.randrange(len(items) or 1)
    return (*items[:gone], *items[gone + 1 :])


def _flipped(token, random):
    flag = random.choice(("special", "normalized", "single_word", "lstrip", "rstrip"))
    return replace(token, **{flag: not getattr(token, flag)})


def _entry_edited(bpe, random):
    vocabulary = dict(bpe.vocabulary)
    one, other = random.sample(sorted(vocabulary), 2)
    change = random.randrange(3)
    if change == 0:
        del vocabulary[one]
    else:
        vocabulary[one], vocabulary[other] = vocabulary[other], vocabulary[one if change == 1 else other]
    return replace(bpe, vocabulary=vocabulary)


def _setting_edited(bpe, random):
    name, values = random.choice(
        [
            *((flag, (True, False)) for flag in ("fuse_unknown", "byte_fallback", "whole_piece_lookup")),
            ("unknown_token", (None, b"a")),
            ("end_of_word_suffix", (b"", b"</w>")),
        ]
    )
    return replace(bpe, **{name: next(value for value in values if value != getattr(bpe, name))})


_EDITS = [
    lambda a, donor, random: replace(a, algorithm=edited_bpe(a.as_bpe(), random)),
    lambda a, donor, random: replace(a, algorithm=_entry_edited(a.as_bpe(), random)),
    lambda a, donor, random: replace(a, algorithm=_setting_edited(a.as_bpe(), random)),
    lambda a, donor, random: replace(a, normalizers=a.normalizers + donor.normalizers[:1]),
    lambda a, donor, random: replace(a, normalizers=_without_one(a.normalizers, random)),
    lambda a, donor, random: replace(a, normalizers=a.normalizers[::-1]),
    lambda a, donor, random: replace(a, pre_tokenizers=donor.pre_tokenizers[:1] + a.pre_tokenizers),
    lambda a, donor, random: replace(a, pre_tokenizers=a.pre_tokenizers + donor.pre_tokenizers[:1]),
    lambda a, donor, random: replace(a, pre_tokenizers=_without_one(a.pre_tokenizers, random)),
    lambda a, donor, random: replace(a, added_tokens=_without_one(a.added_tokens, random)[::-1]),
    lambda a, donor, random: replace(a, added_tokens=(*a.added_tokens, AddedToken("b-", 9_999))),
    lambda a, donor, random: replace(
        a, added_tokens=(*(_flipped(token, random) for token in a.added_tokens[:1]), *a.added_tokens[1:])
    ),
    lambda a, donor, random: as_tokenizers_0_23(a),
    lambda a, donor, random: replace(a, quirks=as_tokenizers_0_23(a).quirks),
]


def refutation(proof, a, b, samples, claimed):
    """A sample on which the models differ, in a respect in which the verdict is `claimed`."""
    first, second = Reference(a), Reference(b)
    claims = [(proof.ordinary_ids, Reference.encode, False), (proof.ids, Reference.encode, True)]
    if replace(a, algorithm=b.as_bpe()) != b:
        claims += [(proof.pieces, Reference.split, special) for special in (False, True)]
    for verdict, run, special in claims:
        if verdict == claimed and (a.added_tokens or b.added_tokens or not special):
            for text in samples:
                if run(first, text, special) != run(second, text, special):
                    return verdict, run.__name__, special, text
    return None
