"""Prints the ids that AutoTokenizer gives. It runs in an environment that has transformers.

The input is a JSON list of [folder or repository, texts]. Each result has the ids of each text, without and
with the template; or it is the error of a load that failed.
"""

import json
import sys

from transformers import AutoTokenizer


def ids_of(name, texts):
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:
        return repr(error)
    return [[tokenizer.encode(text, add_special_tokens=wrap) for wrap in (False, True)] for text in texts]


print(json.dumps([ids_of(name, texts) for name, texts in json.load(sys.stdin)]))
