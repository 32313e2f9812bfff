"""Tries an adapter, to tell its author what is wrong with it. It tests the plumbing, not the tokenizer."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from equivalence.errors import SubjectError, suggestion
from equivalence.model import Model
from equivalence.reference import Reference
from equivalence.subjects import replies
from equivalence.subjects.adapters.serve import digest
from equivalence.subjects.process import Process, describe_exit
from equivalence.subjects.process_session import load_request
from equivalence.subjects.results import FEATURES, Failure, FailureKind, Identity, RequestFailed, Unsupported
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
class Outcome:
    """`problem` is None if the trial passed."""

    name: str
    problem: str | None = None
    note: str = ""


def try_adapter(subject: Subject, models: Iterable[Model]) -> Iterator[Outcome]:
    """Uses the first model that the subject accepts. Stops at a problem that would spoil the later trials."""
    refusals = []
    for model in models:
        request = json.dumps(load_request(model, subject.built_in)).encode()
        try:
            answer, seconds, ending = _load_and_leave(subject, request)
        except RequestFailed as error:
            yield Outcome(
                "load", f"It {error}" if error.failure.kind is not FailureKind.ERROR else str(error)
            )
            return
        if isinstance(answer, Identity):
            break
        refusals.append(f"{model.name}: {answer.reason}")
    else:
        advice = "Name a model that it has, as in: equivalence adapter SUBJECT cl100k_base"
        raise SubjectError(
            f"{subject.spec} refused every model offered ({'; '.join(refusals[:1])}). {advice}"
        )
    yield Outcome("load", note=f"{model.name}, by {answer.name} {answer.version}".strip())
    yield Outcome("end of input", ending)
    yield (flushing := Outcome("flushing", _flushing(subject, request, 3 * seconds + _EXIT_SECONDS)))
    if flushing.problem:
        return
    with subject.open() as session:
        try:
            session.load(model)
            yield from _Trials(session, Reference(model)).run()
        except SubjectError as error:
            yield Outcome("staying alive", str(error))


def _load_and_leave(subject: Subject, request: bytes) -> tuple[Identity | Unsupported, float, str | None]:
    """With its input closed, even an adapter that never flushes gives its reply."""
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
    def __init__(self, session: Session, reference: Reference) -> None:
        self._session = session
        self._reference = reference

    def run(self) -> Iterator[Outcome]:
        name = self._reference.model.name
        advice = f"If its vocabulary is not {name}, name the right MODEL, and refuse others in `load`."
        yield (first := self._encodes("encode", _PLAIN, advice))
        if first.problem:
            return
        for trial in _TEXT_TRIALS:
            yield self._encodes(*trial)
        specials = [f"a{token.content}b" for token in self._reference.model.added_tokens if token.special][:2]
        if specials:
            yield self._encodes("ordinary text", specials, 'Unless "special" is true, this is ordinary text.')
        for feature in sorted(self._session.features):
            yield self._feature(feature, specials)
        if isinstance(answer := self._session.load(self._reference.model), Unsupported):
            yield Outcome("second load", f"It refused the model that it had just accepted: {answer.reason}")
        else:
            yield self._encodes("second load", _PLAIN, "`load` may come more than once.")

    def _feature(self, feature: str, specials: list[str]) -> Outcome:
        session, reference, texts = self._session, self._reference, _PLAIN + _UNICODE
        name, advice = f"feature {feature}", f"Support `{feature}`, or leave it out of the features."
        ids = [reference.encode(text) for text in texts]
        match feature:
            case "special" | "wrap":
                special, wrap = feature == "special", feature == "wrap"
                return self._encodes(name, _PLAIN + specials, advice, special=special, wrap=wrap)
            case "surrogates":
                return self._encodes(name, ["a\ud800b", "\udc00"], f"A lone one is U+FFFD. {advice}")
            case "batch":
                return _compare(name, texts, ids, session.encode(texts, threads=2), advice)
            case "digest":
                advice = "A digest is the SHA-256 of the ids as little-endian uint32."
                return _compare(name, texts, list(map(digest, ids)), session.digests(texts), advice)
            case "timing":
                session.encode(texts)
                return Outcome(name, None if session.timed else f'A reply has no number "seconds". {advice}')
            case "split":
                pieces = session.split(texts)
                assert not isinstance(pieces, Unsupported)
                return _compare(name, texts, list(map(reference.split, texts)), pieces, advice)
            case "decode":
                advice = f"Replies are UTF-8, or ASCII with escapes. {advice}"
                return _compare(name, texts, list(map(reference.decode, ids)), session.decode(ids), advice)
            case "pickle":
                if failure := session.pickle():
                    return Outcome(name, f"{failure.kind}: {failure.message}\n{advice}")
                return self._encodes(name, texts, advice)
        return Outcome(name, f"There is no such feature.{suggestion(feature, FEATURES)}")

    def _encodes(
        self, name: str, texts: list[str], advice: str, *, special: bool = False, wrap: bool = False
    ) -> Outcome:
        expected = [self._reference.encode(text, special, wrap) for text in texts]
        return _compare(
            name, texts, expected, self._session.encode(texts, special=special, wrap=wrap), advice
        )


def _compare(
    name: str, texts: list[str], expected: Sequence[object], actual: Sequence[object], advice: str
) -> Outcome:
    for text, right, given in zip(texts, expected, actual, strict=True):
        if isinstance(given, Failure):
            problem = f"On {_brief(text)}, {given.kind}: {given.message}"
            # A broken reply to the very first request says all there is to say.
            return Outcome(name, problem if name == "encode" else f"{problem}\n{advice}")
        if given != right:
            return Outcome(name, f"On {_brief(text)} it gave {_brief(given)}, not {_brief(right)}.\n{advice}")
    return Outcome(name)


def _brief(value: object) -> str:
    spelled = json.dumps(value)
    return spelled if len(spelled) <= 80 else f"{spelled[:77]}..."
