"""Known ways for a tokenizer to be wrong.

A fault is a small, named change to a model or to a stage of the reference. It has three uses. Run as a
subject, it measures how much the phases catch. Matched against a real subject's output, it names the cause of
a difference. Applied to the oracle, it accepts exactly that difference and no other.
"""
