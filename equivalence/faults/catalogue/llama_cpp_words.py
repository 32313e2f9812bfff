"""Faults of llama.cpp's WordPiece, which it calls WPM. It has a normalizer of its own in place of BERT's."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial, reduce

from equivalence.core.case import Decode, RoundTrip
from equivalence.core.stage import Stage
from equivalence.faults.catalogue.character_maps import with_normalizers
from equivalence.faults.catalogue.llama_cpp import REPORT, UPGRADE, WITNESSES
from equivalence.faults.fault import Hook, Witness, fault
from equivalence.model import AddedToken, Model, Pattern, WordPiece, normalizers
from equivalence.model.alphabet import MARKER
from equivalence.model.normalizers import NormalForm
from equivalence.reference import Stages
from equivalence.reference.added import Cutter, Segment
from equivalence.unicode import normal_forms, tables

_WPM = f"{WITNESSES}wpm.gguf"
_UNICODE = 15

_wordpiece_fault = partial(fault, only_for=WordPiece)
Cut = Callable[[str, bool], list[Segment | AddedToken]]


class _Rewriting:
    """A `cut` stage that rewrites each character between the added tokens by `rules`, in order, and then runs `cut`."""

    def __init__(self, model: Model, cut: Cut, rules: Sequence[Callable[[str], str]]) -> None:
        self.cut, self.rules = cut, rules
        self._added = Cutter(model).raw
        self._rewritten = cache(
            lambda character: reduce(lambda text, rule: "".join(map(rule, text)), rules, character)
        )

    def __call__(self, text: str, special: bool) -> list[Segment | AddedToken]:
        parts: list[Segment | AddedToken] = []
        for part, token in self._added.parts(text, special):
            parts += [token] if token else self.cut("".join(map(self._rewritten, part)), False)
        return parts


def _unwrapped(stages: Stages) -> tuple[Cut, Sequence[Callable[[str], str]]]:
    """The `cut` stage without the rules that earlier faults have added to it, and those rules."""
    return (stages.cut.cut, stages.cut.rules) if isinstance(stages.cut, _Rewriting) else (stages.cut, ())


def _strips_accents(model: Model) -> bool:
    return any(isinstance(step, normalizers.Bert) and step.strip_accents for step in model.normalizers)


def _with_bert(model: Model, **settings: bool) -> Model:
    return with_normalizers(model, normalizers.Bert, lambda bert: [replace(bert, **settings)])


def _before_bert(model: Model, source: str, content: str) -> Model:
    """The model with a Replace as its first normalizer. Unchanged if it does not have BERT's."""
    if not any(isinstance(step, normalizers.Bert) for step in model.normalizers):
        return model
    return replace(model, normalizers=(normalizers.Replace(Pattern(source), content), *model.normalizers))


def _decomposed(character: str) -> str:
    return normal_forms.normalize(NormalForm.NFD, character, _UNICODE)


def _without(category: str, character: str) -> str:
    marks = tables.category(category, _UNICODE)
    return "".join(part for part in _decomposed(character) if part not in marks)


@_wordpiece_fault(
    Stage.NORMALIZE,
    Hook.STAGES,
    fix="Put the text in NFD before giving it to llama.cpp, or run this model in another engine.",
    witness=Witness(_WPM, "\ud55c"),
)
def one_code_point_nfd(stages: Stages, model: Model) -> Stages:
    """Each character is replaced by only the first code point of its decomposition (NFD). So a Korean syllable
    loses its vowel and its last consonant."""
    if not _strips_accents(model):
        return stages
    cut, rules = _unwrapped(stages)
    return replace(stages, cut=_Rewriting(model, cut, [lambda character: _decomposed(character)[0], *rules]))


@_wordpiece_fault(Stage.NORMALIZE, Hook.STAGES, fix=UPGRADE, witness=Witness(_WPM, "a\u0301"))
def free_marks_kept(stages: Stages, model: Model) -> Stages:
    """An accent is removed from a letter that holds it, but a combining mark of its own is kept, as in build b9222
    of llama.cpp. Its word is then usually unknown."""
    if not _strips_accents(model):
        return stages

    def rule(character: str) -> str:
        return character if character in tables.category("M", _UNICODE) else _without("Mn", character)

    cut = Cutter(_with_bert(model, strip_accents=False)).cut
    return replace(stages, cut=_Rewriting(model, cut, [*_unwrapped(stages)[1], rule]))


@_wordpiece_fault(Stage.NORMALIZE, Hook.STAGES, fix=REPORT, witness=Witness(_WPM, "a\u093f"))
def all_marks_removed(stages: Stages, model: Model) -> Stages:
    """Stripping accents removes every combining mark, and not only the non-spacing ones. So Hindi and Tamil lose
    vowels."""
    if not _strips_accents(model):
        return stages
    cut, rules = _unwrapped(stages)
    return replace(stages, cut=_Rewriting(model, cut, [*rules, partial(_without, "M")]))


@_wordpiece_fault(Stage.NORMALIZE, Hook.MODEL, fix=UPGRADE, witness=Witness(f"{WITNESSES}cased.gguf", "A"))
def always_lowercases(model: Model) -> Model:
    """The text is lowercased and loses its accents although the model is cased, as in build b9222 of llama.cpp."""
    return _with_bert(model, lowercase=True, strip_accents=True)


@_wordpiece_fault(Stage.NORMALIZE, Hook.MODEL, fix=REPORT, witness=Witness(_WPM, "a\fb"))
def control_spaces_cut(model: Model) -> Model:
    """VT, FF and U+0085 count as spaces, where BERT's normalizer deletes them as control characters."""
    return _before_bert(model, r"[\x0B\x0C\x{85}]", " ")


@_wordpiece_fault(Stage.NORMALIZE, Hook.MODEL, fix=REPORT, witness=Witness(_WPM, "a\u08e2b"))
def bert_tables_of_unicode_15(model: Model) -> Model:
    """Control characters, punctuation, case and decompositions are those of Unicode 15."""
    newer = tables.category("Cf", _UNICODE) - tables.category("Cf", 8)
    changed = _before_bert(model, f"[{''.join(newer)}]", "")
    versions = replace(model.unicode, punctuation=_UNICODE, lowercase=_UNICODE, normal_forms=_UNICODE)
    return model if changed is model else replace(changed, unicode=versions)


@_wordpiece_fault(Stage.MERGE, Hook.STAGES, fix=REPORT, witness=Witness(_WPM, f"a{MARKER}a"))
def marker_starts_a_word(stages: Stages, model: Model) -> Stages:
    """A U+2581 in the text is taken for the mark that a GGUF puts on the entries that start a word."""
    assert isinstance(model.algorithm, WordPiece)
    unknown_id, marker = model.algorithm.unknown_id, MARKER.encode()

    def merge(piece: bytes) -> Sequence[int]:
        if marker not in piece or unknown_id is None:
            return stages.merge(piece)
        words = piece.split(marker)
        ids = [token_id for word in words for token_id in (stages.merge(word) if word else [unknown_id])]
        return [unknown_id] if unknown_id in ids else ids

    return replace(stages, merge=merge)


@_wordpiece_fault(
    Stage.DECODE,
    Hook.STAGES,
    fix="Strip the decoded text. A GGUF stores the space of a word with the word, and has no decoder.",
    witness=Witness(_WPM, "a", op=RoundTrip()),
)
def every_word_decodes_with_a_space(stages: Stages, model: Model) -> Stages:
    """Each entry that starts a word is decoded with a space before it, even the first. A special token has none."""
    added = {token.id: token.content for token in model.added_tokens}
    prefix = model.continuing_prefix

    def piece(token_id: int) -> str:
        if token_id in added or token_id not in model.tokens:
            return added.get(token_id, "")
        token = model.tokens[token_id]
        spelled = token[len(prefix) :] if token.startswith(prefix) and token != prefix else b" " + token
        return spelled.decode().replace(MARKER, " ")

    def decode(ids: Iterable[int]) -> str:
        return "".join(map(piece, ids))

    return replace(stages, decode=decode)


@_wordpiece_fault(
    Stage.DECODE,
    Hook.MODEL,
    fix="llama.cpp's converter leaves the word-start mark off such entries. No text encodes to them.",
    witness=Witness("bert-style", (5, 5), op=Decode()),
)
def bracketed_entries_continue(model: Model) -> Model:
    """An entry in square brackets, such as `[unused0]`, is stored as the rest of a word, and so decodes with no
    space before it."""
    assert isinstance(model.algorithm, WordPiece)
    return replace(model, algorithm=_with_brackets_continuing(model.algorithm, model.added_tokens))


@lru_cache(maxsize=4)
def _with_brackets_continuing(algorithm: WordPiece, added: tuple[AddedToken, ...]) -> WordPiece:
    kept = {token.id for token in added} | {algorithm.unknown_id}
    vocabulary = {
        algorithm.continuing_prefix * (entry[:1] + entry[-1:] == b"[]" and i not in kept) + entry: i
        for entry, i in algorithm.vocabulary.items()
    }
    return algorithm if vocabulary == algorithm.vocabulary else replace(algorithm, vocabulary=vocabulary)
