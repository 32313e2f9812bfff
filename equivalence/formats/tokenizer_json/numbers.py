"""Reads and writes a number with a fraction as tokenizers does.

tokenizers rounds the digits to a float, and then scales that by a power of ten. So a score of 17 digits may come
out one bit away from the nearest float, and that bit decides between Unigram paths that would otherwise tie.
"""

import math
from decimal import Decimal

import msgspec

from equivalence.errors import InexpressibleError

_LARGEST_POWER = 308
_DIGITS_LIMIT = 1 << 64
_POWERS = [float(f"1e{power}") for power in range(20)]


def read_number(text: str) -> float:
    """The value that tokenizers gives to a JSON number. Raises ValueError if it is too large."""
    whole, _, fraction = text.partition(".")
    if len(text) <= 20 + text.startswith("-") and fraction.isdigit():
        # The usual score has no exponent, and digits that fit in 64 bits. A Unigram model may have 250,000.
        return float(whole + fraction) / _POWERS[len(fraction)]
    mantissa, _, exponent = text.lower().partition("e")
    if len(exponent) > 20:
        raise ValueError("Number out of range")
    whole, _, fraction = mantissa.lstrip("-").partition(".")
    digits = (whole + fraction).lstrip("0") or "0"
    # Digits that do not fit in 64 bits are dropped.
    kept = digits[:20] if int(digits[:20]) < _DIGITS_LIMIT else digits[:19]
    power = int(exponent or 0) - len(fraction) + len(digits) - len(kept)
    value = float(int(kept))
    while value and power < -_LARGEST_POWER:
        value, power = value / float(f"1e{_LARGEST_POWER}"), power + _LARGEST_POWER
    if value:
        value = value * float(f"1e{power}") if power >= 0 else value / float(f"1e{-power}")
    if math.isinf(value):
        raise ValueError("Number out of range")
    return -value if text[0] == "-" else value


def written_number(value: float) -> float | msgspec.Raw:
    """What to write in JSON so that `read_number` gives exactly `value`."""
    if read_number(repr(value)) == value:
        return value
    # Any number of digits will do for which the two roundings happen to cancel.
    for places in range(15, 20):
        digits, _, exponent = f"{Decimal(value):.{places}e}".replace(".", "").partition("e")
        step = max(1, int(math.ulp(int(digits))))
        for nearby in (int(digits), int(digits) - step, int(digits) + step):
            if read_number(text := f"{nearby}e{int(exponent) - places}") == value:
                return msgspec.Raw(text.encode())
    raise InexpressibleError(f"tokenizers reads no number as exactly the score {value!r}")
