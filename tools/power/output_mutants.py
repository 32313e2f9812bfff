"""Machine-made mutants of decoders, streams and offsets.

Some have one change in the reference's own code for that operation. Others read UTF-8 by a table in which one bound
is off by one. A mutant is kept only if a random search, or its own witness, shows a wrong answer that is no exception.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from random import Random
from types import ModuleType
from typing import Any

from equivalence.core.answer import Answer, Failure, FailureKind, Streamed, Text
from equivalence.core.case import Case, Decode, Offsets, Operation, Stream
from equivalence.core.stage import Stage
from equivalence.faults.fault import Applied, Fault, Hook, Witness, fault
from equivalence.faults.simulation import Simulation, answer_of
from equivalence.model import Model
from equivalence.reference import Reference, aligned, decode, offsets, sentencepiece, stream, token_places
from tools.power.code_mutants import CodeMutant, called_by, code_mutants
from tools.power.subject import FaultySubject, Group
from tools.random_models.sequences import random_sequences

DECODER_MODELS = (
    "cl100k",
    "llama2",
    "bert-style",
    "t5-style",
    "mistral-style",
    "xlm-r-style",
    "clip",
    "tiny-suffix",
)
STREAM_MODELS = ("cl100k", "llama2", "mistral-style")
OFFSET_MODELS = (
    *(
        "gpt-neox",
        "claude-legacy",
        "llama2",
        "bert-style",
        "t5-style",
        "mistral-style",
        "xlm-r-style",
        "clip",
    ),
    *("tiny-added", "tiny-unknown-fused"),
)
# How many random cases are searched for one that shows a mutant, and how many changes are drawn for each model.
SEARCHED = 300
DRAWN = 80

_SOURCES: dict[Group, tuple[Operation, Sequence[ModuleType]]] = {
    Group.DECODER: (Decode(), (decode, sentencepiece)),
    Group.STREAM: (Stream(), (stream,)),
    Group.OFFSETS: (Offsets(), (offsets, aligned, token_places, sentencepiece)),
}
# Table 3-7 of the Unicode Standard: for each kind of character, the least and greatest value of each byte.
_TAIL = (0x80, 0xBF)
_UTF8 = (
    ((0x00, 0x7F),),
    ((0xC2, 0xDF), _TAIL),
    ((0xE0, 0xE0), (0xA0, 0xBF), _TAIL),
    ((0xE1, 0xEC), _TAIL, _TAIL),
    ((0xED, 0xED), (0x80, 0x9F), _TAIL),
    ((0xEE, 0xEF), _TAIL, _TAIL),
    ((0xF0, 0xF0), (0x90, 0xBF), _TAIL, _TAIL),
    ((0xF1, 0xF3), _TAIL, _TAIL, _TAIL),
    ((0xF4, 0xF4), (0x80, 0x8F), _TAIL, _TAIL),
)
_ALPHABET = "   \n\tAabet.,'1\xe9\u0301\u0323\ufb01\xbd\u4e2d\uac01\u1100\u1161\x01\u200b\u3000\U0001f600"

Table = Sequence[Sequence[tuple[int, int]]]


@dataclass(frozen=True)
class _ChangedCode:
    mutant: CodeMutant

    def __call__(self, case: Case, reference: Reference) -> Answer:
        try:
            with self.mutant.in_place():
                return answer_of(reference, case)
        except Exception as error:
            return Failure(FailureKind.ERROR, repr(error))


@dataclass(frozen=True)
class _ChangedTable:
    """A byte-level decoder and stream that read UTF-8 by this table."""

    table: Table

    def __call__(self, case: Case, reference: Reference) -> Answer:
        texts, held = [], b""
        skipped = reference.special_ids if case.skip_special else ()
        for step in [reference.encode(case.text, case.special)] if case.is_text else case.steps:
            content = b"".join(reference.token_bytes(i) or b"" for i in step if i not in skipped)
            text, held = self._read(held + content)
            texts.append(text)
        texts.append("\ufffd" * bool(held))
        return Streamed(texts) if isinstance(case.op, Stream) else Text("".join(texts))

    def _read(self, content: bytes) -> tuple[str, bytes]:
        """Returns the text, and the bytes of an unfinished character at its end."""
        text, at = "", 0
        while at < len(content):
            row = next((row for row in self.table if row[0][0] <= content[at] <= row[0][1]), ())
            rows = zip(row, content[at : at + 4], strict=False)
            size = next((n for n, ((low, high), byte) in enumerate(rows) if not low <= byte <= high), None)
            if row and size is None and at + len(row) > len(content):
                break
            whole = row and size is None
            code = content[at] & (0x7F >> len(row) if len(row) > 1 else 0xFF)
            for byte in content[at + 1 : at + len(row)]:
                code = code << 6 | byte & 0x3F
            text += chr(code % 0x110000) if whole else "\ufffd"
            at += len(row) if whole else size or 1
        return text, content[at:]


def _replaced_answers(stage: Stage, op: Operation) -> Fault:
    @fault(stage, Hook.ANSWER, fix="", witness=Witness("", "" if isinstance(op, Offsets) else (), op=op))
    def answer_replaced(_: Answer, case: Case, reference: Reference, wrong: Callable[..., Answer]) -> Answer:
        """The answers are a mutant's."""
        return wrong(case, reference)

    return answer_replaced


def output_mutants(group: Group, name: str, model: Model) -> Iterator[FaultySubject]:
    """Yields one model's mutants in one of the three groups."""
    op, modules = _SOURCES[group]
    correct, random = Simulation(model, fast=False), Random(f"{group} {name}")
    change = _replaced_answers(Stage[op.name.upper()], op)
    features = frozenset({op.name, "special" if isinstance(op, Offsets) else "skip_special"})
    pool = _random_cases(correct.reference, op, random)
    right = dict(zip(pool, correct.answers(pool), strict=True))

    def shown(label: str, wrong: object, cases: Iterable[Case]) -> Iterator[FaultySubject]:
        applied = Applied(change, {"wrong": wrong})
        faulty = Simulation(model, [applied], fast=False)
        answers = ((faulty.answer(case), right.get(case) or correct.answer(case)) for case in cases)
        given = next((given for given, expected in answers if given != expected), None)
        # A mutant that raises an exception on its first wrong case is too easy to count.
        if given is not None and not isinstance(given, Failure):
            yield FaultySubject(group, name, label, applied, features)

    changes = [mutant for function in _functions(correct, pool, modules) for mutant in code_mutants(function)]
    for mutant in random.sample(changes, min(DRAWN, len(changes))):
        yield from shown(mutant.name, _ChangedCode(mutant), pool)
    if name == DECODER_MODELS[0] and not isinstance(op, Offsets):
        for label, table, witness in _changed_tables():
            steps = tuple((model.vocabulary[bytes([byte])],) for byte in witness)
            yield from shown(label, _ChangedTable(table), [Case((), op).with_steps(steps)])


def _random_cases(reference: Reference, op: Operation, random: Random) -> list[Case]:
    if not isinstance(op, Offsets):
        return [case for case in random_sequences(reference, random, SEARCHED) if case.op == op]
    parts = [*_ALPHABET, " the", *(token.content for token in reference.model.added_tokens[:8])]
    texts = ("".join(random.choices(parts, k=random.randint(1, 7))) for _ in range(SEARCHED))
    return [Case(text, Offsets(special=True)) for text in texts]


def _functions(correct: Simulation, cases: Sequence[Case], modules: Sequence[ModuleType]) -> list[Any]:
    """Returns the functions of these modules that answer the cases, without those that encoding calls too."""
    files, reference = {str(module.__file__) for module in modules}, correct.reference
    called = called_by(lambda: correct.answers(cases), files)
    called -= called_by(lambda: [reference.encode(case.text, True) for case in cases], files)
    owners = [
        *modules,
        *(value for module in modules for value in vars(module).values() if inspect.isclass(value)),
    ]
    members = (value for owner in owners for value in vars(owner).values() if inspect.isfunction(value))
    return list(dict.fromkeys(function for function in members if function.__code__ in called))


def _changed_tables() -> Iterator[tuple[str, Table, bytes]]:
    """Yields each table in which one bound is moved by one, with a character that has the byte which it concerns."""
    for number, row in enumerate(_UTF8):
        for place, side, step in product(range(len(row)), (0, 1), (1, -1)):
            low, high = row[place]
            moved = (low + step, high) if side == 0 else (low, high + step)
            table = [*_UTF8[:number], (*row[:place], moved, *row[place + 1 :]), *_UTF8[number + 1 :]]
            witness = [first for first, _ in row]
            witness[place] = min(low, moved[0]) if side == 0 else max(high, moved[1])
            with suppress(ValueError):  # There is no byte below 0.
                yield (
                    f"UTF-8 row {number + 1}, byte {place + 1}: {moved[0]:X} to {moved[1]:X}",
                    table,
                    bytes(witness),
                )
