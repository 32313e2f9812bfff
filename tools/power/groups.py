"""Says which faulty subjects there are, by group and by model. To add a group, give it a row of `_MAKERS`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from equivalence.model import Model
from tools.power import algorithm_mutants, mutants
from tools.power.catalogued import catalogue_subjects
from tools.power.invented import invented_subjects
from tools.power.map_mutants import map_mutants
from tools.power.normalizer_mutants import normalizer_mutants
from tools.power.output_mutants import DECODER_MODELS, OFFSET_MODELS, STREAM_MODELS, output_mutants
from tools.power.sources import (
    BERT,
    CL100K_MERGES,
    ENCODINGS,
    GPT2,
    LLAMA2,
    T5,
    T5_JSON,
    WITH_NORMALIZER,
    WITH_T5_MAP,
    WORD_LEVEL,
)
from tools.power.subject import FaultySubject, Group

Maker = Callable[[str, Model], Iterable[FaultySubject]]

# For each group of machine-made mutants, its models and the function that makes them.
_MAKERS: dict[Group, tuple[Collection[str], Maker]] = {
    Group.PATTERN: (ENCODINGS, mutants.pattern_mutants),
    Group.CLASS: (ENCODINGS, mutants.class_mutants),
    Group.DROPPED: ((GPT2, CL100K_MERGES), mutants.merge_mutants),
    Group.SWAPPED: ((GPT2, CL100K_MERGES), mutants.merge_mutants),
    Group.NORMALIZER: ((*WITH_NORMALIZER, BERT), normalizer_mutants),
    Group.MAP: ((T5, WITH_T5_MAP), map_mutants),
    Group.UNIGRAM: ((T5, T5_JSON), algorithm_mutants.scored_mutants),
    Group.SCORED: ((LLAMA2,), algorithm_mutants.scored_mutants),
    Group.WORDS: ((BERT, WORD_LEVEL), algorithm_mutants.word_mutants),
    Group.DECODER: (DECODER_MODELS, partial(output_mutants, Group.DECODER)),
    Group.STREAM: (STREAM_MODELS, partial(output_mutants, Group.STREAM)),
    Group.OFFSETS: (OFFSET_MODELS, partial(output_mutants, Group.OFFSETS)),
}


def chosen_subjects() -> list[FaultySubject]:
    """Returns the subjects that are not made at random: those of the catalogue and the invented ones."""
    return [*catalogue_subjects(), *invented_subjects()]


def models_of(groups: Collection[Group]) -> list[str]:
    """Returns the names of the models that have subjects in these groups."""
    made = (name for group, (models, _) in _MAKERS.items() if group in groups for name in models)
    chosen = (subject.model for subject in chosen_subjects() if subject.group in groups)
    return list(dict.fromkeys([*made, *chosen]))


def subjects_of(name: str, model: Model, groups: Collection[Group]) -> Iterator[FaultySubject]:
    """Yields one model's faulty subjects in these groups."""
    for group, (models, make) in _MAKERS.items():
        if group in groups and name in models:
            yield from (subject for subject in make(name, model) if subject.group is group)
    yield from (one for one in chosen_subjects() if one.model == name and one.group in groups)
