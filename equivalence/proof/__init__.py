"""Decides whether two models agree on every text, and finds the defects of one.

Each stage is compared by a module that yields *doubts*: reasons why the models may differ, with texts that
would show it. No doubt is a proof. `decide` runs the reference on the doubts' texts, and `search` on others.
"""

from equivalence.proof.decide import Counterexample, Proof, ProofVerdict, prove

__all__ = ["Counterexample", "Proof", "ProofVerdict", "prove"]
