"""Parses and validates a subject's replies."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from equivalence.core.answer import Failure, FailureKind
from equivalence.core.units import UNITS
from equivalence.subjects.results import Identity, RequestFailed, Unsupported

_SHOWN_BYTES = 200
# Declaring the first feature declares the second too.
_IMPLIED = {"always_special": "special", "skip_special": "decode", "control_tokens": "decode"}
_Ids = list[Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)]]


class _CleanIds(msgspec.Struct, forbid_unknown_fields=True):
    results: list[_Ids]
    seconds: float | None = None


_CLEAN_IDS = msgspec.json.Decoder(_CleanIds)


@dataclass(frozen=True)
class Shape:
    """What each result of an operation must be: in words, and as a type that msgspec checks."""

    description: str
    annotation: Any

    def fits(self, value: object) -> bool:
        """Whether a result has this shape."""
        try:
            # msgspec would also turn a set into a list.
            return bool(msgspec.convert(value, self.annotation) == value)
        except (msgspec.ValidationError, UnicodeEncodeError):  # the second is for a lone surrogate
            return False


IDS = Shape("a list of ids, which are integers from 0 to 4294967295", _Ids)
DIGEST = Shape("64 hex digits", Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-fA-F]{64}\Z")])
PIECES = Shape("a list of texts", list[str])
TEXT = Shape("a text", str)
STREAM = Shape("a list of texts, one for each step and one for the end", list[str])
SPANS = Shape(
    "a list with [start, end] for each token",
    list[Annotated[list[int], msgspec.Meta(min_length=2, max_length=2)]],
)


def shown(line: bytes | bytearray) -> str:
    """Returns the start of a line for a message: quoted, with everything but printable ASCII escaped."""
    rest = f"... ({len(line):,} bytes)" if len(line) > _SHOWN_BYTES else ""
    return repr(bytes(line[:_SHOWN_BYTES]))[1:] + rest


def read_object(line: bytes) -> dict[str, Any]:
    """Returns the JSON object on a line. Raises `RequestFailed` for a refusal, an error or anything but an object."""
    try:
        reply = json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise _malformed("a line that is not UTF-8", line) from None
    except (ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        raise _malformed("a line that is not a JSON object (logs belong on standard error)", line)
    if reply.get("unsupported") is not None:
        raise RequestFailed(FailureKind.REFUSED, str(reply["unsupported"]))
    if reply.get("error") is not None:
        raise RequestFailed(FailureKind.ERROR, str(reply["error"]))
    return reply


def read_identity(line: bytes) -> Identity | Unsupported:
    """Reads the reply to `load`. Raises `RequestFailed` for an error or a malformed reply."""
    try:
        reply = read_object(line)
    except RequestFailed as error:
        if error.failure.kind is FailureKind.REFUSED:
            return Unsupported(error.failure.message)
        raise
    features = reply.get("features") or []
    if not isinstance(reply.get("name"), str):
        raise _malformed('a reply with neither "name" nor "unsupported"', line)
    if not PIECES.fits(features):
        raise _malformed('"features" that are not a list of names', line)
    libraries = reply["backend"] if isinstance(reply.get("backend"), dict) else {}
    backend = tuple((name, str(version)) for name, version in libraries.items())
    unit = reply.get("offset_unit") or "code_points"
    if unit not in UNITS:
        raise _malformed(f'an "offset_unit" that is none of {", ".join(UNITS)}', line)
    features += [_IMPLIED[feature] for feature in features if feature in _IMPLIED]
    version, pattern = str(reply.get("version") or ""), str(reply.get("pattern") or "") or None
    return Identity(reply["name"], version, frozenset(features), backend, unit, pattern)


def read_results(line: bytes, count: int, shape: Shape) -> tuple[list[Any], float | None]:
    """Returns a result or a `Failure` for each of `count` inputs, and the seconds that the subject reports."""
    # Ids are parsed by msgspec, which is faster. Texts are not, because it refuses lone surrogates.
    if shape is IDS:
        try:
            clean = _CLEAN_IDS.decode(line)
            if len(clean.results) == count:
                return clean.results, _duration(clean.seconds)
        except ValueError:
            pass  # the slower reading below says what is wrong, and with which text
    reply = read_object(line)
    results, seconds = reply.get("results"), reply.get("seconds")
    if not isinstance(results, list):
        raise _malformed('a reply with no "results" list', line)
    if len(results) != count:
        raise _malformed(f"a reply whose count of results is {len(results)}, not {count}", line)
    if not (shape is TEXT and set(map(type, results)) <= {str}):
        results = [result if shape.fits(result) else _failure(result, shape, line) for result in results]
    return results, _duration(seconds)


def _duration(seconds: Any) -> float | None:
    """Returns the time that a subject reports. None if it is not a number, or is negative or NaN."""
    return seconds if type(seconds) in (int, float) and seconds >= 0 else None


def _failure(result: object, shape: Shape, line: bytes) -> Failure:
    if isinstance(result, dict) and "error" in result:
        return Failure(FailureKind.ERROR, str(result["error"]))
    if isinstance(result, dict) and "unsupported" in result:
        return Failure(FailureKind.REFUSED, str(result["unsupported"]))
    value = shown(json.dumps(result).encode())
    return Failure(
        FailureKind.MALFORMED, f"gave {value} instead of {shape.description}\nThe line: {shown(line)}"
    )


def _malformed(what: str, line: bytes) -> RequestFailed:
    return RequestFailed(FailureKind.MALFORMED, f"wrote {what}: {shown(line)}")
