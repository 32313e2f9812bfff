"""The catalogue: every fault, by name. Each module of this package holds the faults of one kind."""

from equivalence.errors import EquivalenceError, suggestion
from equivalence.faults.catalogue import (
    bpe_flags,
    caches,
    character_maps,
    chunks,
    classes,
    decoding,
    engines,
    failures,
    llama_cpp,
    llama_cpp_scores,
    llama_cpp_words,
    merges,
    offsets,
    other_engines,
    patterns,
    scores,
    slow_tokenizers,
    specials,
    streams,
    text,
    words,
)
from equivalence.faults.fault import Applied, Fault, Hook, Parameters
from equivalence.faults.model_changes import STORED

# Where several faults explain a subject equally well, the one that comes first here is named.
_KINDS = (
    classes,
    patterns,
    text,
    specials,
    bpe_flags,
    merges,
    other_engines,
    scores,
    words,
    character_maps,
    chunks,
    llama_cpp,
    decoding,
    streams,
    offsets,
    failures,
    caches,
    engines,
    llama_cpp_scores,
    llama_cpp_words,
    slow_tokenizers,
)

CATALOGUE = {
    value.name: value for kind in _KINDS for value in vars(kind).values() if isinstance(value, Fault)
}
# The faults that change the text of a split pattern.
PATTERN_FAULTS = frozenset(
    value.name for value in vars(patterns).values() if isinstance(value, Fault) and value.hook is Hook.MODEL
)


def applied(name: str, parameters: Parameters) -> Applied:
    """Returns the fault with this name and these parameters, as a known-difference file gives them.

    Raises EquivalenceError unless the parameters have the names and types of those in the fault's witness.
    """
    fault = CATALOGUE.get(name) or STORED.get(name)
    if fault is None:
        advice = suggestion(name, CATALOGUE) or " `equivalence list faults` shows them."
        raise EquivalenceError(f"No fault is named {name!r}.{advice}")
    example = fault.witness.parameters
    wrong = [
        key
        for key, value in parameters.items()
        if key not in example or type(value) is not type(example[key]) or (type(value) is int and value < 0)
    ]
    if wrong or example.keys() - parameters.keys():
        raise EquivalenceError(f"The parameters of {name} look like {dict(example)}, not {dict(parameters)}.")
    return Applied(fault, parameters)
