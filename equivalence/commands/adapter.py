"""Tries an adapter, to tell its author what is wrong with it. It tests the protocol, not the tokenizer."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from equivalence.compare.comparison import compare
from equivalence.compare.oracle import Oracle
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import Failure, FailureKind, Streamed, elements
from equivalence.core.case import (
    ENCODE,
    Decode,
    Encode,
    Input,
    Offsets,
    Operation,
    PreTokenize,
    RoundTrip,
    Stream,
)
from equivalence.errors import InexpressibleError, SubjectError, suggestion
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.subjects import replies
from equivalence.subjects.process import Process, describe_exit
from equivalence.subjects.process_session import load_request
from equivalence.subjects.results import FEATURES, Identity, RequestFailed, Unsupported
from equivalence.subjects.session import Session
from equivalence.subjects.spec import Subject
from equivalence.subjects.usage import default_memory_cap

_EXIT_SECONDS = 3.0
_PLAIN = ["Hello, world", "It is 12 o'clock."]
_UNICODE = ["caf\u00e9 \u4e2d\u6587", "a\U0001f600b"]
# What is tried, the texts, and the likely cause if they come out wrong.
_TEXT_TRIALS = (
    ("empty text", [""], "An empty text has a result too, usually []."),
    ("whitespace", [" a ", "a\r\nb\n", "\ta"], "Texts must not be trimmed, nor their line ends changed."),
    ("escapes", ['a"b\\c/', "a\x00b", "a\x08\x0c\x1f"], "Decode every JSON escape. A text may hold NUL."),
    ("encoding", _UNICODE, "Decode \\uXXXX, join each surrogate pair, and give the tokenizer UTF-8."),
    ("line separators", ["a\u2028b\u2029c"], "Only a line feed ends a line."),
    ("long line", ["one two three " * 20_000], "A request can be many megabytes: read up to the line feed."),
)


@dataclass(frozen=True)
class Trial:
    """One thing that was tried. `problem` is None if it worked."""

    name: str
    problem: str | None = None
    note: str = ""


def try_adapter(subject: Subject, models: Iterable[Model]) -> Iterator[Trial]:
    """Yields a trial for each part of the protocol.

    Uses the first model that the subject accepts. Stops at a problem that would spoil the later trials.
    """
    refusals = []
    for model in [subject.file.model] if subject.file else models:
        try:
            request = json.dumps(load_request(model, subject.built_in)).encode()
            answer, seconds, ending = _load_and_leave(subject, request)
        except InexpressibleError as error:
            answer = Unsupported(str(error))
        except RequestFailed as error:
            yield Trial("load", f"It {error}" if error.failure.kind is not FailureKind.ERROR else str(error))
            return
        if isinstance(answer, Identity):
            break
        refusals.append(f"{model.name}: {answer.reason}")
    else:
        advice = "Name a model that it has, as in: equivalence adapter SUBJECT cl100k_base"
        raise SubjectError(
            f"{subject.spec} refused every model offered ({'; '.join(refusals[:1])}). {advice}"
        )
    yield Trial("load", note=f"{model.name}, by {answer.name} {answer.version}".strip())
    yield Trial("end of input", ending)
    yield (flushing := Trial("flushing", _flushing(subject, request, 3 * seconds + _EXIT_SECONDS)))
    if flushing.problem:
        return
    with subject.open() as session:
        try:
            session.load(model)
            yield from _Trials(session, Reference(model)).run()
        except SubjectError as error:
            yield Trial("staying alive", str(error))


def _load_and_leave(subject: Subject, request: bytes) -> tuple[Identity | Unsupported, float, str | None]:
    """Sends `load` and closes the input, so that even an adapter that never flushes replies.

    Returns the reply, its time, and what was wrong with the way in which the adapter ended.
    """
    process = Process(subject.command, subject.memory or default_memory_cap())
    began = time.monotonic()
    try:
        process.send(request)
        process.finish(0)
        answer = replies.read_identity(process.receive(subject.load_timeout))
        seconds = time.monotonic() - began
        status = process.finish(_EXIT_SECONDS)
        ending = None
        if stray := process.unasked_output():
            ending = f"It wrote more than the reply: {replies.shown(stray)}. Logs belong on standard error."
        elif status is None:
            ending = "It keeps running. It must exit when its standard input ends."
        elif status:
            ending = f"It {describe_exit(status)}. The end of input is not an error."
        return answer, seconds, ending
    finally:
        process.kill()


def _flushing(subject: Subject, request: bytes, seconds: float) -> str | None:
    process = Process(subject.command, subject.memory or default_memory_cap())
    try:
        process.ask(request, seconds)
    except RequestFailed:
        return "It replies only once its input has ended. Read a line at a time, and flush after each reply."
    finally:
        process.kill()
    return None


class _Trials:
    """The trials that need a loaded model."""

    def __init__(self, session: Session, reference: Reference) -> None:
        self._session = session
        self._reference = reference
        self._subject = SubjectTokenizer(session, reference)
        self._oracle = Oracle(reference.model, fast=False)

    def run(self) -> Iterator[Trial]:
        name = self._reference.model.name
        advice = f"If its vocabulary is not {name}, name the right MODEL, and refuse others in `load`."
        yield (first := self._compare("encode", _PLAIN, advice))
        if first.problem:
            return
        for trial in _TEXT_TRIALS:
            yield self._compare(*trial)
        specials = [f"a{token.content}b" for token in self._reference.model.added_tokens if token.special][:2]
        if specials and "always_special" not in self._session.features:
            yield self._compare("ordinary text", specials, 'Unless "special" is true, this is ordinary text.')
        for feature in sorted(self._session.features):
            yield self._feature(feature, specials)
        if isinstance(answer := self._session.load(self._reference.model), Unsupported):
            yield Trial("second load", f"It refused the model that it had just accepted: {answer.reason}")
        else:
            yield self._compare("second load", _PLAIN, "`load` may come more than once.")

    def _feature(self, feature: str, specials: list[str]) -> Trial:
        texts = _PLAIN + _UNICODE
        name, advice = f"feature {feature}", f"Support `{feature}`, or leave it out of the features."
        match feature:
            case "special" | "always_special" | "wrap":
                return self._compare(
                    name, _PLAIN + specials, advice, Encode(feature != "wrap", feature == "wrap")
                )
            case "surrogates":
                return self._compare(name, ["a\ud800b", "\udc00"], f"A lone one is U+FFFD. {advice}")
            case "batch":
                return self._compare(name, texts, advice, threads=2)
            case "digest":
                advice = "A digest is the SHA-256 of the ids as little-endian uint32."
                return self._compare(name, texts, advice, digests_first=True)
            case "timing":
                self._session.encode(texts)
                return Trial(
                    name, None if self._session.timed else f'A reply has no number "seconds". {advice}'
                )
            case "split":
                return self._compare(name, texts, advice, PreTokenize())
            case "decode":
                return self._compare(
                    name, texts, f"Replies are UTF-8, or ASCII with escapes. {advice}", RoundTrip()
                )
            case "definition":
                written = self._session.definition()
                return Trial(name, None if written else f"It wrote no tokenizer.json that loads. {advice}")
            case "skip_special":
                sequences = [tuple(self._reference.encode(text, True)) for text in _PLAIN + specials]
                return self._compare(name, sequences, advice, Decode(skip_special=True))
            case "control_tokens":
                sequences = [(token_id,) for token_id, _ in self._reference.model.control_tokens[:2]]
                return self._compare(name, sequences, f"Decode each to its name. {advice}", Decode())
            case "costly_texts":
                return Trial(name)
            case "stream":
                steps = [tuple((i,) for i in self._reference.encode(text)) for text in texts]
                advice = f"Give the new text of each step, and what is left at the end. {advice}"
                return self._compare(name, steps, advice, Stream())
            case "offsets":
                advice = f'Offsets are in code points, unless `load` gives an "offset_unit". {advice}'
                return self._compare(name, texts, advice, Offsets())
            case "pickle":
                if failure := self._session.pickle():
                    return Trial(name, f"{failure.kind}: {failure.message}\n{advice}")
                return self._compare(name, texts, advice)
        return Trial(name, f"There is no such feature.{suggestion(feature, FEATURES)}")

    def _compare(
        self, name: str, texts: Sequence[Input], advice: str, op: Operation = ENCODE, **how: Any
    ) -> Trial:
        """Compares with the reference, and describes the first mismatch."""
        comparison = compare(self._oracle, self._subject, op, texts, **how)
        if not comparison.compared:
            reason = comparison.gaps[0].detail if comparison.gaps else "The model has no tokens of that kind."
            return Trial(name, note=f"not tried. {reason}")
        for place, expected, actual in comparison.mismatches:
            where = f"On {_brief(texts[place])}"
            if isinstance(actual, Failure):
                problem = f"{where}, {actual.kind}: {actual.message}"
                # A broken reply to the very first request needs no advice about vocabularies.
                return Trial(name, problem if name == "encode" else f"{problem}\n{advice}")
            assert expected is not None and not isinstance(expected, Failure)
            given, right = (a.texts if isinstance(a, Streamed) else elements(a) for a in (actual, expected))
            return Trial(name, f"{where} it gave {_brief(given)}, not {_brief(right)}.\n{advice}")
        return Trial(name)


def _brief(value: object) -> str:
    spelled = json.dumps(value)
    return spelled if len(spelled) <= 80 else f"{spelled[:77]}..."
