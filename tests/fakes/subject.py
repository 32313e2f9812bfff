"""A subject that misbehaves on request. Its one argument is a JSON object:

behaviour   what it does; the names are the cases below
on          it misbehaves on texts that contain this
ranks       true: encode with tiktoken and the offered rank file. Otherwise each byte is its own id
features    what it declares
value       a parameter of the behaviour
"""

import json
import os
import sys
import time

SETTINGS = json.loads(sys.argv[1])
BEHAVIOUR, ON, VALUE = SETTINGS["behaviour"], SETTINGS["on"], SETTINGS.get("value")
LEAKED = []


def result_for(text, encode):
    ids = encode(text)
    if ON not in text:
        return ids
    match BEHAVIOUR:
        case "lie":
            return ids[:-1]
        case "result":
            return VALUE
        case "error":
            return {"error": "cannot encode this"}
        case "crash":
            print("the last words", file=sys.stderr, flush=True)
            os._exit(3)
        case "killed":
            os.kill(os.getpid(), 9)
        case "hang":
            time.sleep(600)
        case "slow":
            time.sleep(len(text) / VALUE)
        case "hoard":
            hoard = b"x" * (200 << 20)
            time.sleep(600)
            return len(hoard)
        case "leak":
            LEAKED.append(b"x" * (1 << 20))
        case "stray":
            print("debug: got here", flush=True)
        case "endless":
            while True:
                sys.stdout.write("x" * (1 << 20))
        case "flood":
            sys.stderr.write("noise\n" * 1_000_000)
    return ids


def answer_encode(texts, encode):
    results = [result_for(text, encode) for text in texts]
    if any(ON in text for text in texts):
        match BEHAVIOUR:
            case "refuse":
                return {"unsupported": "not this text"}
            case "miscount":
                results.pop()
            case "crash in bulk" if len(texts) > 1:
                os._exit(4)
            case "hang in bulk" if len(texts) > 1:
                time.sleep(600)
            case "refuse in bulk" if len(texts) > 1:
                return {"unsupported": "one text at a time"}
    return {"results": results}


def halves_apart(text):
    """Encodes each half of a surrogate pair on its own."""
    units = memoryview(text.encode("utf-16-le")).cast("H")
    return list("".join(map(chr, units)).encode(errors="surrogatepass"))


def encoder(request):
    if not SETTINGS.get("ranks"):
        return halves_apart if BEHAVIOUR == "cesu" else lambda text: list(text.encode(errors="replace"))
    import base64

    import tiktoken

    offer = request["tiktoken"]
    with open(offer["path"], "rb") as file:  # noqa: PTH123
        ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, file)}
    encoding = tiktoken.Encoding("fake", pat_str=offer["pattern"], mergeable_ranks=ranks, special_tokens={})
    return encoding.encode_ordinary


def start_family():
    """A child in this process group, and one in a session of its own. Their ids go to the file `value`."""
    import subprocess

    children = [subprocess.Popen(["sleep", "600"], start_new_session=alone) for alone in (False, True)]
    with open(VALUE, "w") as file:  # noqa: PTH123
        json.dump([os.getpid(), *(child.pid for child in children)], file)


def main():
    held = []
    if BEHAVIOUR == "banner":
        print("Welcome to the tokenizer!", flush=True)
    if BEHAVIOUR == "family":
        start_family()
    for line in sys.stdin:
        request = json.loads(line)
        if request["op"] == "load":
            if BEHAVIOUR == "refuse models" or (SETTINGS.get("ranks") and not request["tiktoken"]):
                reply = {"unsupported": "not this model"}
            else:
                encode = encoder(request)
                reply = {"name": "fake", "version": "1", "features": SETTINGS.get("features", [])}
        elif request["op"] == "encode":
            reply = answer_encode(request["texts"], encode)
        elif f"crash on {request['op']}" == BEHAVIOUR:
            os._exit(5)
        else:
            reply = {"unsupported": "no such operation"}
        if BEHAVIOUR == "buffer":
            held.append(json.dumps(reply))
        elif BEHAVIOUR == "repeat" and any(ON in text for text in request.get("texts", ())):
            os.write(1, f"{json.dumps(reply)}\n".encode() * 2)
        else:
            print(json.dumps(reply), flush=True)
    print(*held, sep="\n", end="\n" if held else "", flush=True)
    if BEHAVIOUR == "linger":
        time.sleep(600)


main()
