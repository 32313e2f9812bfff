"""Comparisons of byte strings that the standard library lacks."""


def is_subsequence(part: bytes, whole: bytes) -> bool:
    """Whether `part` is `whole` with any number of bytes left out: b"ac" is a subsequence of b"abc"."""
    rest = iter(whole)
    return all(byte in rest for byte in part)
