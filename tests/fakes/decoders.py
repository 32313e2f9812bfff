"""A subject that is the reference with some faults of the catalogue, and declares the features that it is told to.

Its one argument is a JSON object: `model`, `features`, `faults` (parameters by name) and `unit`. With
`always_special`, a request that does not ask for special tokens is an error.
"""

import json
import sys

from equivalence import load
from equivalence.core.case import Case, Decode, Encode, Offsets, Stream
from equivalence.core.units import character_edges
from equivalence.faults.catalogue import applied
from equivalence.faults.simulation import Simulation
from equivalence.subjects.adapters import serve

SETTINGS = json.loads(sys.argv[1])


class Faulty(serve.LoadedTokenizer):
    name = "faulty"
    features = (*SETTINGS["features"], *["decode"] * ("control_tokens" in SETTINGS["features"]))
    offset_unit = SETTINGS.get("unit", "")

    def __init__(self, _):
        faults = [applied(*fault) for fault in SETTINGS["faults"].items()]
        self.answer = Simulation(load(SETTINGS["model"]), faults, fast=False).answer
        self.carried = []

    def encoder(self, special, wrap):
        assert special or "always_special" not in self.features
        return lambda text: self.answer(Case(text, Encode(special, wrap)))

    def decode(self, ids):
        if SETTINGS.get("carries"):
            # The last id of a call that ends inside a character leaks into the next call.
            ids, self.carried = self.carried + ids, []
        if "loses" in SETTINGS and len(ids) > 1 and ids[SETTINGS["at"]] == SETTINGS["loses"]:
            del ids[SETTINGS["at"]]
        text = self.answer(Case(tuple(ids), Decode())).text
        self.carried = ids[-1:] if text.endswith("\ufffd") else []
        return text.replace(*SETTINGS.get("replaces", ("", "")))

    def decode_without_special(self, ids):
        return self.answer(Case(tuple(ids), Decode(skip_special=True))).text

    def stream(self, steps):
        texts = self.answer(Case(tuple(map(tuple, steps)), Stream())).texts
        return [text.replace(*SETTINGS.get("replaces", ("", ""))) for text in texts]

    def offsets(self, text, special):
        spans = self.answer(Case(text, Offsets(special))).spans
        edges = character_edges(text, self.offset_unit) if self.offset_unit else None
        return [[edges[start], edges[end]] for start, end in spans] if edges else spans


serve.serve(Faulty, *serve.take_standard_streams())
