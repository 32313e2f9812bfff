"""What a tokenizer is: frozen records, and no I/O.

The steps of a pipeline are in `normalizers`, `pre_tokenizers` and `decoders`.
"""

from equivalence.model.bpe import Bpe
from equivalence.model.pattern import Dialect, Pattern
from equivalence.model.tokenizer import AddedToken, Model, Origin, Quirk, UnicodeVersions

__all__ = ["AddedToken", "Bpe", "Dialect", "Model", "Origin", "Pattern", "Quirk", "UnicodeVersions"]
