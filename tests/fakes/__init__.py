"""Subjects that lie, crash, hang, flood and refuse."""

import json
import shlex
import sys
from pathlib import Path

from equivalence.model import AddedToken, Bpe, Model, decoders
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import matches_of

# The vocabulary that a fake has built in: each byte is its own id.
BYTES = Model(
    "bytes",
    Bpe({bytes([byte]): byte for byte in range(256)}, whole_piece_lookup=True),
    matches_of(GPT2),
    added_tokens=(AddedToken("<|end|>", 256),),
    decoders=(decoders.ByteLevel(),),
)


def fake(behaviour="honest", on="", **options):
    """The SUBJECT string of a fake that shows `behaviour` on texts that contain `on`. See subject.py."""
    settings = json.dumps({"behaviour": behaviour, "on": on, **options})
    site = [] if options.get("ranks") else ["-S"]
    return "cmd:" + shlex.join([sys.executable, *site, str(Path(__file__).with_name("subject.py")), settings])


def faulty(model, features, faults=None, **options):
    """The SUBJECT string of the reference with these features and faults. See decoders.py."""
    settings = json.dumps({"model": str(model), "features": features, "faults": faults or {}, **options})
    return "cmd:" + shlex.join([sys.executable, str(Path(__file__).with_name("decoders.py")), settings])
