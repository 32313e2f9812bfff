"""Writes the small GGUFs on which llama.cpp's faults are shown. Run it as `python -m tools.witness_ggufs`."""

from pathlib import Path

from equivalence.files import SHIPPED
from tools.small_ggufs import CONTROL, ENTRIES, NORMAL, UNUSED, USER_DEFINED, bpe, gguf, scored, wpm

FOLDER = SHIPPED / "fixtures" / "engines" / "witnesses"

_ADDED = [("<|end|>", USER_DEFINED), ("<a><", CONTROL), ("><bc>", CONTROL)]
_SCORED = [*ENTRIES, ("ba", -0.5, UNUSED)]
_WORDS = ["\u2581a", "\u2581b", "b", "\u2581\u1112", "\u1161", "\u11ab", "\u093f"]
_ENDS = {"bos_token_id": 1, "eos_token_id": 2}


def witnesses() -> dict[Path, bytes]:
    """The content of each file."""
    files = {
        "bpe": bpe(["a b", "a \xcc", "a \xe1"], _ADDED, pre="gpt-4o"),
        "ranges": bpe(["\xac \xe3"], pre="deepseek-coder"),
        "gpt-2": gguf(model="gpt2", pre="gpt-2", tokens=[*"ab.cd\u0120", "ab"], merges=["a b"], **_ENDS),
        "symbols": bpe(["~ /"], pre="deepseek-v3"),
        "lines": scored(
            "gemma4", [*ENTRIES, ("\n", 0.0, NORMAL), ("\n\n\n", 0.0, NORMAL)], merges=["a b"], **_ENDS
        ),
        "spm": scored("llama", _SCORED),
        "no-bytes": gguf(
            model="llama", tokens=["<unk>", "<s>", "</s>", "\u2581", "a"], token_type=[2, 3, 3, 1, 1]
        ),
        "ugm": scored("t5", _SCORED, add_space_prefix=True, eos_token_id=2),
        "wpm": wpm(_WORDS),
        "cased": wpm([*_WORDS, "\u2581A"], normalizer__lowercase=False),
    }
    return {FOLDER / f"{name}.gguf": content for name, content in files.items()}


if __name__ == "__main__":
    for path, content in witnesses().items():
        path.write_bytes(content)
