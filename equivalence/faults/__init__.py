"""The catalogue of known ways to be wrong.

A fault is a small named change to a model or to a stage of the reference. Served as a subject, it measures the
suite's power. Matched against a subject's output, it is a diagnosis. Applied to the oracle, it masks exactly that
difference and nothing else.
"""
