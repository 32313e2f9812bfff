"""The specification: what a BPE tokenizer does, in plain Python that calls no engine.

Read the modules in the order in which text passes through them:

    added       cut out the added tokens             "Hi<s>a b"  ->  "Hi", <s>, "a b"
    normalize   rewrite the text between them        "Hi"        ->  "hi"
    split       cut that text into pieces            "a b"       ->  b"a", b" b"
    merge       join each piece's bytes into tokens  b" b"       ->  [275]
    decode      turn ids back into text

`tokenizer` puts the stages together, and `located` follows each character back to the original text.
`merge_heap` is a quicker `merge`. `Reference(model, plain_stages(model))` runs without it.
"""

from equivalence.reference.added import Segment
from equivalence.reference.merge_heap import Merge
from equivalence.reference.tokenizer import Reference, Span, Stages, plain_stages, stages_of

__all__ = ["Merge", "Reference", "Segment", "Span", "Stages", "plain_stages", "stages_of"]
