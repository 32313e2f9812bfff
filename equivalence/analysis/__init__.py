"""Facts that follow from a model's definition, for the proofs, the conversions and the input generators.

`forming` and `scored_forming` find the tokens that BPE can form. `character_classes` finds the characters that a
split tests for, and `reserved_entries` the entries that do not match text. `numbering` recognises two models that have
the same entries under other ids.
"""
