"""Tests random models and texts against their own engines, with only the shipped known differences allowed.

    python -m tools.differential [--cases 200000] [--seed 0] [--family bpe|other|sentencepiece]...

The families are a tokenizer.json of BPE and one of any other algorithm, each on both releases of tokenizers; and a
SentencePiece model, on the current sentencepiece and on 0.2.1. Each family gets that many cases. A case is one text
under one model on one release: its ids, their offsets, and those ids decoded. Each model also decodes and streams
random ids. Any other difference is printed with the path of its model, whose file is kept, and the exit status is 1.
"""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
from hypothesis import strategies as st

from equivalence import formats, subjects
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import Answer, not_probed, same
from equivalence.core.case import Case, Encode, Offsets, RoundTrip, answer_in_batches
from equivalence.errors import InexpressibleError, ModelError, SubjectError
from equivalence.faults.catalogue import applied
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.formats import tokenizer_json
from equivalence.known.entries import Known, shipped_known
from equivalence.model import Model, TrimOffsets
from equivalence.model.normalizers import Replace
from equivalence.model.releases import as_tokenizers_0_23
from equivalence.patterns import matcher
from equivalence.reference import Reference
from equivalence.reference.added import Cutter
from equivalence.reference.normalize import normalize
from equivalence.strategies.sampling import examples
from tools.random_models.algorithms import other_portable_models, sentencepiece_models
from tools.random_models.choices import chance, some
from tools.random_models.models import portable_models
from tools.random_models.sequences import random_sequences
from tools.random_models.texts import short_texts

RELEASES = ("tokenizers", "tokenizers==0.23.3")
SENTENCEPIECE_RELEASES = ("sentencepiece", "sentencepiece==0.2.1")
# No known difference accepts these, so that a check of that release fails.
_FAULTS_OF_0_2_1 = (
    applied("sums-of-old-sentencepiece", {}),
    applied("signed-zeros-tie", {}),
    applied("reserved-character-matches", {"empties": True}),
)
FAMILIES = {"bpe": portable_models, "other": other_portable_models, "sentencepiece": sentencepiece_models}
_ONLY_IN_1_0 = ("prefix-space-drops-metaspace", "foreign-spelling-wins")
_TEXTS_PER_MODEL = 40
_SEQUENCES_PER_MODEL = 10


@dataclass
class Totals:
    """The counts of a run, and a line for each difference that no known entry explains."""

    counts: Counter[str] = field(default_factory=Counter)
    unexplained: list[str] = field(default_factory=list)


class Example(NamedTuple):
    """A model, texts for it, and the mode in which they are encoded."""

    model: Model
    texts: list[str]
    special: bool
    wrap: bool


@st.composite
def _examples(draw: st.DrawFn, family: str) -> Example:
    model = draw(FAMILIES[family]())
    texts = draw(st.lists(short_texts(model), min_size=_TEXTS_PER_MODEL, max_size=_TEXTS_PER_MODEL))
    if family != "sentencepiece":
        model = replace(model, trim_offsets=draw(some(st.builds(TrimOffsets, st.booleans()), (0, 0, 1, 2))))
    return Example(model, list(dict.fromkeys(texts)), draw(chance(70)), draw(st.booleans()))


def oracles(model: Model, known: Sequence[Known]) -> Iterator[Simulation]:
    """Yields the reference with an engine's known faults, and then once more for each outcome that varies by load."""
    known = [entry for entry in known if entry.faults and entry.faults[0].fault.applies_to(model)]
    steady: list[Applied] = [entry.faults[0] for entry in known if not entry.varies]
    yield Simulation(model, steady, fast=False)
    # Where 0.23 skips other tokens than the reference, it may not reach the token on which decoding would fail.
    yield Simulation(
        model, [each for each in steady if each.fault.name != "strip-decoder-panics"], fast=False
    )
    for entry in known:
        for variant in entry.faults if entry.varies else ():
            yield Simulation(model, [*steady, variant], fast=False)


def _inserts_at_start(model: Model, segments: Sequence[str]) -> bool:
    """Whether `Replace` puts text before the first character of one of the segments.

    tokenizers 0.23 loses track of such text, and later steps then repeat it or panic. No fault reproduces
    that exactly, so it is not a known difference.
    """
    old = as_tokenizers_0_23(model)
    for index, step in enumerate(old.normalizers):
        if isinstance(step, Replace) and step.content:
            earlier = replace(old, normalizers=old.normalizers[:index])
            texts = filter(None, (normalize(earlier, segment) for segment in segments))
            if any((0, 0) in matcher(step.pattern).spans(text) for text in texts):
                return True
    return False


def _ends_inside_a_token(model: Model, case: Case) -> bool:
    """Whether the text ends with the start of an added token, while another token normalizes to nothing.

    tokenizers 0.23 hangs on such a text, and waiting for each hang would take most of the run.
    """
    old = as_tokenizers_0_23(model)
    contents = [normalize(old, token.content) for token in old.added_tokens if token.normalized]
    starts = tuple(content[:end] for content in contents for end in range(1, len(content)))
    return "" in contents and any(
        normalize(old, segment).endswith(starts) for segment in _segments(old, case)
    )


def _segments(model: Model, case: Case) -> list[str]:
    return [part for part, token in Cutter(model).raw.parts(case.text, case.special) if not token]


def _breaks_0_23(model: Model, case: Case) -> bool:
    segments = _segments(as_tokenizers_0_23(model), case)
    return _inserts_at_start(model, segments) or _ends_inside_a_token(model, case)


def _answers(session: subjects.Session, model: Model, op: Encode, texts: list[str]) -> dict[Case, Answer]:
    reference = Reference(model)
    subject = SubjectTokenizer(session, reference)
    answers = {Case(text, op): ids for text, ids in zip(texts, subject.ask(op, texts), strict=True)}
    # A decoding case is a text whose reference ids are decoded, so use only texts that gave those ids.
    agreed = [
        case.text for case, ids in answers.items() if ids == reference.encode(case.text, op.special, op.wrap)
    ]
    decodings = zip(agreed, subject.ask(RoundTrip(op.special), agreed), strict=True)
    answers |= {Case(text, RoundTrip(op.special)): decoded for text, decoded in decodings}
    further = [Case(text, Offsets(op.special)) for text in agreed]
    further += random_sequences(reference, Random(ascii(texts)), _SEQUENCES_PER_MODEL)
    further = [case for case in further if subject.features.issuperset(case.op.features)]
    rows = zip(further, answer_in_batches(further, subject.ask), strict=True)
    return answers | {case: answer for case, answer in rows if not not_probed(answer)}


def _compare(
    model: Model, answers: dict[Case, Answer], allowed: Iterable[Simulation], totals: Totals
) -> Iterator[str]:
    """Describes the smallest case whose answer is neither the reference's nor that of an allowed oracle."""
    reference = Simulation(model, fast=False)
    pending = [case for case, actual in answers.items() if not same(reference.answer(case), actual)]
    totals.counts["texts with offsets"] += sum(isinstance(case.op, Offsets) for case in answers)
    totals.counts["sequences of ids"] += sum(not case.is_text for case in answers)
    totals.counts["differences"] += len(pending)
    allowed = list(allowed) if pending else []
    for oracle in allowed:
        pending = [case for case in pending if not same(oracle.answer(case), answers[case])]
    for case in sorted(pending, key=Case.size)[:1]:
        expected = allowed[0].answer(case)
        yield f"{case!a}: expected {expected!a}, got {answers[case]!a}"


def run(cases: int, seed: int, folder: Path, known: Sequence[Known], family: str = "bpe") -> Totals:
    """Tries random models of one family until `cases` cases have run.

    The file of a model that shows a difference stays in `folder`.
    """
    totals = Totals()
    in_json = family != "sentencepiece"
    try_model = partial(_try_model, known=known) if in_json else _try_sentencepiece_model
    with ExitStack() as stack:
        specs = RELEASES if in_json else SENTENCEPIECE_RELEASES
        sessions = {spec: stack.enter_context(subjects.resolve(spec).open()) for spec in specs}
        for number, example in enumerate(examples(_examples(family), seed)):
            if totals.counts["cases"] >= cases:
                break
            path = folder / f"{family}-{number}.{'json' if in_json else 'model'}"
            found = [f"{path}, {problem}" for problem in try_model(example, path, sessions, totals)]
            totals.unexplained += found
            if not found:
                path.unlink(missing_ok=True)
    return totals


def _try_sentencepiece_model(
    example: Example, path: Path, sessions: dict[str, subjects.Session], totals: Totals
) -> Iterator[str]:
    formats.save(example.model, path)
    model = formats.load(path)
    totals.counts["models"] += 1
    for spec, session in sessions.items():
        session.load(model)
        faults = _FAULTS_OF_0_2_1 if spec == SENTENCEPIECE_RELEASES[1] else ()
        oracle = Simulation(model, [each for each in faults if each.fault.applies_to(model)], fast=False)
        totals.counts["cases"] += len(example.texts)
        answers = _answers(session, model, Encode(example.special, example.wrap), example.texts)
        yield from (f"{spec}: {problem}" for problem in _compare(model, answers, [oracle], totals))


def _try_model(
    example: Example,
    path: Path,
    sessions: dict[str, subjects.Session],
    totals: Totals,
    known: Sequence[Known],
) -> Iterator[str]:
    try:
        path.write_bytes(tokenizer_json.write(example.model))
        model = formats.load(path)
    except (InexpressibleError, ModelError):
        totals.counts["models that we refuse"] += 1
        return
    totals.counts["models"] += 1
    texts, op = example.texts, Encode(example.special, example.wrap)
    for spec, session in sessions.items():
        try:
            identity = session.load(model)
        except SubjectError as error:
            # 0.23 normalizes these tokens as it loads the file, so it can panic then too.
            contents = [token.content for token in model.added_tokens if token.normalized]
            if spec == RELEASES[0] or not _inserts_at_start(model, contents):
                yield f"{spec}: {error}"
            totals.counts[f"models that {spec} fails to load"] += 1
            continue
        refused = isinstance(identity, subjects.Unsupported)
        # A file's meaning depends on whether 1.0 loads it, so our loader must have predicted that correctly.
        if spec == RELEASES[0] and refused != bool(model.quirks):
            yield f"{spec}: it was expected to {'load' if refused else 'refuse'} this, and gave {identity}"
        if isinstance(identity, subjects.Unsupported):
            totals.counts[f"models that {spec} refuses"] += 1
            continue
        own = [
            entry for entry in known if entry.is_about(model.name, subjects.resolve(spec), identity, RELEASES)
        ]
        if spec != RELEASES[0]:
            own = [entry for entry in own if entry.cause not in _ONLY_IN_1_0]
        usable = [text for text in texts if spec == RELEASES[0] or not _breaks_0_23(model, Case(text, op))]
        totals.counts["cases"] += len(usable)
        totals.counts["cases left out for 0.23"] += len(texts) - len(usable)
        answers = _answers(session, model, op, usable)
        yield from (f"{spec}: {problem}" for problem in _compare(model, answers, oracles(model, own), totals))


@click.command(help=__doc__)
@click.option("--cases", default=200_000, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Chooses the models and texts.")
@click.option("--family", "families", type=click.Choice(list(FAMILIES)), multiple=True, help="Default: all.")
def main(cases: int, seed: int, families: Sequence[str]) -> None:
    folder = Path(tempfile.mkdtemp(prefix="differential-"))
    unexplained = 0
    for family in families or FAMILIES:
        totals = run(cases, seed, folder, shipped_known(), family)
        for line in (
            *totals.unexplained,
            *(f"{family}: {count:,} {what}" for what, count in totals.counts.items()),
        ):
            print(line)
        unexplained += len(totals.unexplained)
    print(f"{unexplained} unexplained")
    if unexplained:
        raise SystemExit(1)
    folder.rmdir()


if __name__ == "__main__":
    main()
