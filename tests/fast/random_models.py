"""Small random models over a few characters, so that every rule is met often."""

from equivalence.model import AddedToken, Bpe, ByList, ByRank, Model, Pattern, Quirk, normalizers
from equivalence.model import pre_tokenizers as steps
from equivalence.model.pattern import NAMED_PATTERNS, Dialect

LETTERS = "aab \xe9\u4e2d\u6587\u2581\U0001f600"
CHARACTERS = LETTERS + "A1\xb2'.\n\r\0\u0301<s>"
BYTES = [bytes([byte]) for byte in range(256)]


def random_text(rng, characters=CHARACTERS):
    characters = rng.sample(characters, rng.randint(1, len(characters)))
    runs = (
        rng.choice(characters) * rng.choice([1, 1, 1, 1, 2, 3])
        for _ in range(rng.choice([0, 1, 3, 8, 30, 120]))
    )
    return "".join(runs)


def random_pattern(rng):
    def branch(depth):
        atoms = ["a", "b", "[ab]", r"\s", r"\p{L}", r"\p{N}", "[^a]", ".", "\u4e2d"]
        parts = [
            (f"(?:{branch(1)}|{branch(1)})" if not depth and rng.random() < 0.2 else rng.choice(atoms))
            + rng.choice(["", "", "+", "*", "?", "{1,3}", "+?"])
            for _ in range(rng.randint(1, 3))
        ]
        return "".join(parts) + (
            rng.choice(atoms) if depth else rng.choice(["", "", "", r"(?!\S)", "(?=b)", "$"])
        )

    return Pattern("|".join(branch(0) for _ in range(rng.randint(1, 3))))


def random_bpe(rng):
    """Merges are in any order, and may be repeated; ids may be shared."""
    byte_level, ranked = rng.choice([(True, True), (True, False), (False, False)])
    prefix, suffix = (b"" if ranked or rng.random() < 0.8 else affix for affix in (b"##", b"</w>"))
    units = BYTES if byte_level else [letter.encode() for letter in LETTERS]
    tokens = [
        before + unit + after
        for unit in units
        for before in {b"": 0, prefix: 0}
        for after in {b"": 0, suffix: 0}
    ]
    if rng.random() < 0.2:
        tokens.remove(rng.choice([b"a", b" "]))
    fallback = not ranked and rng.random() < 0.5
    if fallback:
        tokens += [b"<0x%02X>" % byte for byte in range(rng.choice([0x80, 256, 256]))]
    unknown = rng.choice([None, b"?"])
    vocabulary = {token: token_id for token_id, token in enumerate(dict.fromkeys([*tokens, b"?"]))}
    merges = []
    for _ in range(rng.randint(0, 12)):
        word = "".join(rng.choices(LETTERS, k=rng.randint(1, 4)))
        parts = (
            [BYTES[byte] for byte in word.encode()] if byte_level else [letter.encode() for letter in word]
        )
        if not byte_level and rng.random() < 0.1:
            parts.insert(rng.randrange(2), rng.choice([b"?", b"<0x41>"]))
        parts = [parts[0], *(prefix + part for part in parts[1:])]
        parts[-1] += rng.choice([b"", suffix])
        while len(parts) > 1:
            at = rng.randrange(len(parts) - 1)
            merges.append((parts[at], parts[at + 1]))
            parts[at : at + 2] = [parts[at] + parts[at + 1].removeprefix(prefix)]
            vocabulary.setdefault(parts[at], len(vocabulary))
    if rng.random() < 0.5:
        rng.shuffle(merges)
        vocabulary = dict(zip(vocabulary, rng.sample(range(5000), len(vocabulary)), strict=True))
    vocabulary.setdefault("".join(rng.choices(LETTERS, k=2)).encode(), rng.choice([5000] * 15 + [2**31]))
    if not ranked and rng.random() < 0.1:
        vocabulary[b"b"] = vocabulary.get(b"a", 0)
    return Bpe(
        vocabulary,
        ByRank() if ranked else ByList(tuple(merges)),
        byte_level,
        whole_piece_lookup=ranked or rng.random() < 0.5,
        unknown_token=None if ranked else unknown,
        fuse_unknown=rng.random() < 0.5,
        byte_fallback=fallback,
        continuing_prefix=prefix,
        end_of_word_suffix=suffix,
    )


def random_step(rng, patterns):
    behavior = rng.choice(list(steps.Behavior))
    split = steps.Split(rng.choice([*patterns, *NAMED_PATTERNS.values()]), behavior, rng.random() < 0.5)
    metaspace = steps.Metaspace(prepend=rng.choice(list(steps.PrependScheme)), split=rng.random() < 0.5)
    others = [steps.Digits(rng.random() < 0.5), steps.Punctuation(behavior), steps.Whitespace(), steps.Bert()]
    return rng.choice([*[split] * 6, metaspace, metaspace, *others, steps.FixedLength(3)])


def random_model(rng, patterns):
    bpe = random_bpe(rng)
    pipeline = [random_step(rng, patterns) for _ in range(rng.randint(0, 2))]
    if bpe.byte_level:
        spell = steps.ByteLevel(rng.random() < 0.2, rng.random() < 0.3)
        place = rng.choice([0, len(pipeline), len(pipeline)])
        pipeline.insert(place, rng.choice([*[spell] * 5, steps.SplitBytes(b" \xb8")]))
    rewrites = [
        normalizers.Normalize(rng.choice(list(normalizers.NormalForm))),
        normalizers.Lowercase(),
        normalizers.Strip(),
        normalizers.StripAccents(),
        normalizers.Prepend("\u2581"),
        normalizers.Replace(
            Pattern(rng.choice([" ", "aa", ""]), Dialect.LITERAL), rng.choice(["\u2581", ""])
        ),
    ]
    added = [
        AddedToken(content, 6000 + index, *(rng.random() < 0.4 for _ in range(5)))
        for index, content in enumerate(rng.sample(["<s>", "A", "ab", "\n", "\ufffd"], rng.randint(0, 3)))
    ]
    return Model(
        "random",
        bpe,
        tuple(pipeline),
        tuple(rng.sample(rewrites, rng.choice([0, 0, 1, 2]))),
        tuple(added),
        prefix_ids=(7000, 7001)[: rng.randint(0, 2)],
        suffix_ids=(7002,)[: rng.randint(0, 1)],
        quirks=frozenset(Quirk) if rng.random() < 0.2 else frozenset(),
    )
