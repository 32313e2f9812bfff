"""Makes a subject of every fault of the catalogue, on a real vocabulary and with realistic parameters."""

from collections.abc import Iterator

from equivalence.core.case import has_surrogates
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied, Fault, Hook, Parameters
from equivalence.model.pattern import NAMED_PATTERNS
from tools.power.sources import BERT, CL100K, GPT2, MISTRAL, O200K, R50K, T5, T5_JSON
from tools.power.subject import FaultySubject, Group

# The real model to use in place of each embedded one. A fault with another witness model runs on that model.
_REAL = {
    "r50k": R50K,
    "cl100k": CL100K,
    "o200k": O200K,
    "gpt2-style": GPT2,
    "llama3": CL100K,
    "llama2": "phi3.json",
    "qwen2": "qwen2.json",
    "clip": "clip.json",
    "falcon": "falcon.json",
    "deepseek-v3": "deepseek-v3.json",
    "t5-style": T5,
    "xlm-r-style": T5_JSON,
    "mistral-style": MISTRAL,
    "bert-style": BERT,
}
_MODELS = {
    "rank-zero-is-false": GPT2,
    "entries-missing": CL100K,
    "spaces-vanish": CL100K,
    "long-s-not-folded": O200K,
    "text-ends-at-nul": R50K,
    "offsets-not-trimmed": "gpt-neox.json",
    "wrap-ignored": "clip.json",
    **dict.fromkeys(("sums-rounded-differently", "path-ties-flipped", "greedy-in-place-of-viterbi"), T5),
    **dict.fromkeys(("scores-not-loaded", "unigram-and-bpe-confused", "unknown-run-not-fused"), T5),
    **dict.fromkeys(("word-limit-ignored", "word-limit-wrong", "word-limit-in-wrong-unit"), BERT),
    **dict.fromkeys(("word-partly-unknown", "unknown-words-fused", "unknown-token-dropped"), BERT),
}


def _each(name: str, *values: object, **fixed: object) -> list[Parameters]:
    return [{name: value, **fixed} for value in values]


_WRONG_R50K = NAMED_PATTERNS["r50k"].source.replace(r" ?\p{N}", r"\p{N}")

# Realistic parameters, in place of a witness's tiny ones. A fault that is not listed keeps its witness's.
_PARAMETERS: dict[str, list[Parameters]] = {
    "unicode-version": _each("version", 13, 15, 17, table="regex"),
    "digit-cap": _each("most", 2, 4),
    "contraction-missing": _each("ending", "ll", "d"),
    "wrong-pattern": _each("pattern", "gpt2", "o200k"),
    "pattern-edit": [
        {"edit": "no space before a number", "right": NAMED_PATTERNS["r50k"].source, "wrong": _WRONG_R50K}
    ],
    "output-truncated": _each("tokens", 512, 131_072),
    "input-truncated": _each("characters", 1_000_000),
    "ties-break-rightmost": _each("from_bytes", 0, 500),
    "longest-match": _each("from_bytes", 0, 4096),
    "rank-overflow": _each("bits", 16),
    "id-overflow": _each("bits", 16),
    "long-entries-missed": _each("longest", 64),
    "entries-missing": _each("found_whole", False, True, ids=[77_777]),
    "cut-at-block-edge": _each("size", 4096, 2**20),
    "cut-by-characters": _each("size", 50_000),
    "cut-at-whitespace": [
        {"size": 4096, "delimiter": " ", "backwards": True, "keep": False},
        {"size": 65_536, "delimiter": "\n", "backwards": True, "keep": True},
        {"size": 2**20, "delimiter": "\n", "backwards": False, "keep": True},
        {"size": 2**20, "delimiter": " ", "backwards": False, "keep": False},
    ],
    "long-piece-cut": _each("size", 256, 65_536),
    "long-piece-truncated": _each("size", 65_535),
    "character-across-blocks": _each("size", 64),
    "whitespace-run-overflow": _each("length", 1_000_000, how="error"),
    "long-piece-fails": _each("length", 100_000, how="crash"),
    "long-text-fails": _each("length", 2**20, how="error"),
    "cache-key-prefix": _each("size", 32),
    "cache-key-truncated": _each("size", 64),
    "cache-key-ends": _each("size", 16),
    "sums-rounded-differently": [
        *_each("sums", "64 bits", "64 bits, then rounded to 32", each_word=False),
        *_each("sums", "32 bits", "64 bits", each_word=True),
    ],
    "scores-lose-precision": _each("kept_as", "16-bit floats"),
    "entry-type-ignored": _each("entry_type", "unused", "control", "user-defined"),
    "word-limit-wrong": _each("characters", 99, 200),
    "word-partly-unknown": _each("unknown", "the rest", "one character"),
    "bert-setting-flipped": _each("setting", "clean_text", "pad_chinese", "strip_accents", "lowercase"),
    "extra-special-token": _each("token", "<|im_start|>", token_id=100_264),
}


def _features(fault: Fault) -> frozenset[str]:
    """Returns the features that a subject needs for the fault to show."""
    witness = fault.witness
    modes = ["special"] * witness.op.special + ["surrogates"] * has_surrogates(witness.case.text)
    return frozenset([*witness.op.features, *modes]) - {"split"}


def catalogue_subjects() -> Iterator[FaultySubject]:
    """Yields a subject for each fault and each of its sets of parameters."""
    for name, fault in CATALOGUE.items():
        model = _MODELS.get(name) or _REAL.get(fault.witness.model, fault.witness.model)
        for parameters in _PARAMETERS.get(name, [fault.witness.parameters]):
            shown = (f"{key}={value!a}" for key, value in parameters.items() if key not in ("right", "wrong"))
            label = " ".join([name, *shown])
            slow_phases: tuple[str, ...] = (
                () if fault.hook in (Hook.MODEL, Hook.CLASSES) else ("characters", "vocabulary")
            )
            if model in (T5, T5_JSON, MISTRAL):
                # A whole text is one piece, so the phases with long texts are the slow ones.
                slow_phases = ("characters", "sizes", "state")
            change = Applied(fault, parameters)
            yield FaultySubject(
                Group.CATALOGUE, model, label, change, _features(fault), slow_phases=slow_phases
            )
