"""A server's incremental decoder, as a subject.

equivalence check cl100k_base --against py:examples/stream.py:load --phase decoding
"""

import base64
import codecs
from pathlib import Path

import tiktoken


class IncrementalDecoder:
    """Turns the ids of one response into text as they arrive. Your server's own class goes here."""

    def __init__(self, encoding):
        self._encoding = encoding
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def step(self, ids):
        return self._utf8.decode(self._encoding.decode_bytes(ids))

    def finish(self):
        return self._utf8.decode(b"", final=True)


def load(request):
    offer = request["tiktoken"]
    if offer is None:
        return None
    lines = map(bytes.split, Path(offer["path"]).read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    encoding = tiktoken.Encoding(
        request["model"],
        pat_str=offer["pattern"],
        mergeable_ranks=ranks,
        special_tokens=offer["special_tokens"],
    )

    def stream(steps):
        decoder = IncrementalDecoder(encoding)
        return [*map(decoder.step, steps), decoder.finish()]

    return {"encode": encoding.encode_ordinary, "stream": stream}
