"""tiktoken as a subject: equivalence check --against 'cmd:python examples/adapter.py'"""

import base64
import json
import sys
from pathlib import Path

import tiktoken

for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "load" and (offer := request["tiktoken"]):
        rows = map(bytes.split, Path(offer["path"]).read_bytes().splitlines())
        ranks = {base64.b64decode(token): int(rank) for token, rank in filter(None, rows)}
        encoding = tiktoken.Encoding("x", pat_str=offer["pattern"], mergeable_ranks=ranks, special_tokens={})
        reply = {"name": "example", "version": "1.0", "features": []}
    elif request["op"] == "encode":
        reply = {"results": [encoding.encode_ordinary(text) for text in request["texts"]]}
    else:
        reply = {"unsupported": "this adapter needs a rank file"}
    print(json.dumps(reply), flush=True)
