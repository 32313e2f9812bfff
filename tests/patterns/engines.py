"""The real engines' matches, seen through a vocabulary in which every substring is one token."""

import json


def _substrings(texts):
    return sorted({text[start:end] for text in texts for end in range(len(text) + 1) for start in range(end)})


def tiktoken_matches(source, texts):
    import tiktoken

    tokens = _substrings(texts)
    ranks = {token.encode(): rank for rank, token in enumerate(tokens)}
    encoding = tiktoken.Encoding("probe", pat_str=source, mergeable_ranks=ranks, special_tokens={})
    return [[tokens[rank] for rank in encoding.encode_ordinary(text)] for text in texts]


def tokenizers_pieces(source, texts, behavior="Removed", invert=True):
    import tokenizers

    tokens = _substrings(texts)
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    definition = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": source},
            "behavior": behavior,
            "invert": invert,
        },
        "model": {"type": "BPE", "vocab": vocabulary, "merges": [], "ignore_merges": True},
    }
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(definition))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return [[tokens[token_id] for token_id in tokenizer.encode(text).ids] for text in texts]
