"""No protocol to write: equivalence check --against py:examples.function:load"""

from tokenizers import Tokenizer


def load(request):
    """Takes the load request and returns a function from text to ids. An exception refuses the model."""
    if not request["tokenizer_json"]:
        raise NotImplementedError("this adapter needs a tokenizer.json")
    tokenizer = Tokenizer.from_file(request["tokenizer_json"]).compile()
    return lambda text: tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
