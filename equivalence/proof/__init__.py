"""Decides whether two models agree on every text, and finds the defects of one.

Each stage is compared by a module that yields *doubts*: reasons why the models may differ, with texts that
would show it. If no stage has a doubt, the models are proved equal. Otherwise `search` runs the reference on
the doubts' texts and on others, to find a counterexample. `decide` gives the verdicts.
"""

from equivalence.proof.causes import Counterexample
from equivalence.proof.decide import Proof, ProofVerdict, prove
from equivalence.proof.decoding import DecodingCounterexample

__all__ = ["Counterexample", "DecodingCounterexample", "Proof", "ProofVerdict", "prove"]
