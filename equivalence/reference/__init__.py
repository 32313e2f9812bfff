"""The specification: what a tokenizer does, in plain Python that calls no engine.

Read the modules in the order in which text passes through them:

    added       cut out the added tokens             "Hi<s>a b"  ->  "Hi", <s>, "a b"
    normalize   rewrite the text between them        "Hi"        ->  "hi"
    split       cut that text into pieces            "a b"       ->  b"a", b" b"
    merge       join each piece's bytes into tokens  b" b"       ->  [275]
    decode      turn ids back into text

`merge` is BPE by ranks or by a merge list. The other algorithms take its place, as `algorithms` chooses:
`scored_merge` (SentencePiece's BPE), `unigram` and `words` (WordPiece and WordLevel). SentencePiece's normalizer and
decoder are in `sentencepiece`, and the rules that it shares with tokenizers' Precompiled in `character_map`.

`tokenizer` puts the stages together. `stream` decodes ids as they arrive.

The other modules say where things came from, and change no id unless a Metaspace step depends on that. `located`
follows each character back to the original text, for the spans of pieces. `offsets` gives the spans of tokens, with
the help of `aligned` and `token_places`.

`merge_heap` is a quicker `merge`. `Reference(model, plain_stages(model))` runs without it.
"""

from equivalence.reference.added import Segment
from equivalence.reference.merge_heap import Merge
from equivalence.reference.tokenizer import Reference, Span, Stages, plain_stages, stages_of

__all__ = ["Merge", "Reference", "Segment", "Span", "Stages", "plain_stages", "stages_of"]
