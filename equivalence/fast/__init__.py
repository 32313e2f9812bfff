"""A compiled encoder that gives the same ids as the reference. Text goes through a `pipeline` of stages:

    segments    chooses the stages for `added` tokens and normalizers: `rewriting`, `normal_forms`, `character_map`
    splitter    chooses those for the pre-tokenizers, mostly `lexer`s that are generated from a pattern's automaton
    merger      pieces to ids: lookup, `seams` that cut long pieces short, a cache, and then the algorithm

`algorithms` chooses the algorithm's kernels, which work on `parts`:

    BPE by ranks or by a list    `vocabulary`, `symbols`, `merging`
    BPE by score                 `scored_merge`, `merging`, `unknown`
    Unigram                      `unigram`, `unknown`
    WordPiece and WordLevel      `words`

Their tables are `pairs`, `strings`, `trie` and `openings`. `store` keeps tables on disk, and `memo` is the cache in
memory. `jit` says what a kernel is, `memory` and `python_objects` hold the low-level operations, and `compiler` and
`lowering` make the machine code.
"""

from equivalence.fast.encoder import FastEncoder

__all__ = ["FastEncoder"]
