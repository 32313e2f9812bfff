"""A port with right ids, and a fault in each of decoding, streams and offsets.

With SECOND_FAULT set, each has a second fault, which needs the first one's trigger and the word "zebra".
"""

import os
from itertools import pairwise

from equivalence import Reference
from equivalence import load as load_model
from equivalence.reference.stream import stream as right_stream

SECOND = bool(os.environ.get("SECOND_FAULT"))


def load(request):
    reference = Reference(load_model(request["model"]))

    def decode(ids):
        text = reference.decode(ids)
        return (text.replace("zebra\r\n", "zebr\r\n") if SECOND else text).replace("\r\n", "\n")

    def stream(steps):
        """Drops a "-" that starts a step after one that ended in "~"."""
        texts = right_stream(reference, steps)
        sent = [
            text.removeprefix("-") if before.endswith("~") else text
            for before, text in pairwise(["", *texts])
        ]
        return [text.replace("zebra", "zebr") for text in sent] if SECOND and sent != texts else sent

    def offsets(text, **_):
        def moved(at):
            return at - text.count("\r\n", 0, at) - SECOND * text.count("\r\nzebra", 0, at)

        return [(moved(start), moved(end)) for start, end in reference.offsets(text)]

    return {"encode": reference.encode, "decode": decode, "stream": stream, "offsets": offsets}
