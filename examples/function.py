"""No protocol to write: equivalence check gpt2-style --against py:examples.function:load"""

from tokenizers import Tokenizer


def load(request):
    """Takes the load request and returns a function from text to ids, or None to refuse the model."""
    if not request["tokenizer_json"]:
        return None
    tokenizer = Tokenizer.from_file(request["tokenizer_json"]).compile()  # tokenizers 1.0
    return lambda text: tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
