"""A subject with every feature, which fails in one operation. Each byte is its own id, and 256 is <|end|>.

Its arguments are OPERATION WAY WHEN FOLDER. It counts the requests of that operation in FOLDER/count, across
processes, and creates FOLDER/failed when it fails. So a request that is sent again succeeds, unless WHEN is `bulk`.
"""

import hashlib
import json
import os
import re
import struct
import sys
import time

OPERATION, WAY, WHEN, FOLDER = sys.argv[1:]
FEATURES = ["special", "wrap", "batch", "digest", "split", "decode", "pickle"]


def operation_of(request):
    flags = [flag for flag in ("digest", "threads", "special", "wrap") if request.get(flag)]
    return flags[0] if flags else request["op"]


def should_fail(request):
    if operation_of(request) != OPERATION:
        return False
    if WHEN == "bulk":
        return len(request.get("texts", request.get("ids", []))) > 1
    with open(f"{FOLDER}/count", "ab") as count:  # noqa: PTH123
        count.write(b".")
        return count.tell() == {"first": 1, "later": 2}[WHEN]


def fail():
    open(f"{FOLDER}/failed", "w").close()  # noqa: PTH123
    if WAY == "crash":
        os._exit(134)
    if WAY == "hang":
        time.sleep(600)
    return {"refuse": '{"unsupported": "no"}', "error": '{"error": "oops"}', "garbage": "Segmentation fault"}[
        WAY
    ]


def encode(text, request):
    parts = text.split("<|end|>") if request["special"] else [text]
    ids = [token for part in parts for token in (*part.encode(), 256)][:-1]
    return hashlib.sha256(struct.pack(f"<{len(ids)}I", *ids)).hexdigest() if request.get("digest") else ids


def answer(request):
    match request["op"]:
        case "load":
            return {"name": "failing", "version": "1", "features": FEATURES}
        case "encode":
            return {"results": [encode(text, request) for text in request["texts"]]}
        case "split":
            return {"results": [re.findall(" ?[a-z]+| +", text) for text in request["texts"]]}
        case "decode":
            tokens = [*(bytes([byte]) for byte in range(256)), b"<|end|>"]
            return {"results": [b"".join(tokens[i] for i in ids).decode() for ids in request["ids"]]}
    return {}


for line in sys.stdin:
    request = json.loads(line)
    print(fail() if should_fail(request) else json.dumps(answer(request)), flush=True)
