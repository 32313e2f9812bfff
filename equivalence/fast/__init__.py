"""A compiled encoder that gives the same ids as the reference. Text goes through it as flat arrays:

    segments    added tokens and normalizers, by the reference's rules
    splitter    the pre-tokenizers as a chain of `lexer`s, each generated from a pattern's automaton
    merger      pieces to ids: lookup, `seams` that cut long pieces short, and then `symbols` and `merging`

`vocabulary` builds the merger's tables, from the hash tables in `pairs` and `strings`. `jit` compiles the
kernels, `memory` holds their low-level operations, and `store` keeps tables on disk.
"""

from equivalence.fast.encoder import FastEncoder

__all__ = ["FastEncoder"]
