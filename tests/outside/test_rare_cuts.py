"""The `boundaries` phase shows wrong cuts that only a token with part of a rare character spans."""

import pytest

from equivalence.fast import FastEncoder
from equivalence.inputs.derived.facts import ModelFacts
from equivalence.inputs.phases import boundaries
from tools.power.mutants import pattern_mutants
from tools.power.sources import O200K, R50K, load_model

EDITS = {
    R50K: [r"` ` written as `\s` at character 22"],
    O200K: [
        r"`[^\r\n\p{L}\p{N}]` written as `[^\r\n\p{L}\p{Nd}]` at character 1",
        r"`[^\r\n\p{L}\p{N}]` written as `[^\r\n\p{Alphabetic}\p{N}]` at character 107",
        r"`[\p{Ll}\p{Lm}\p{Lo}\p{M}]` written as `[\p{Lowercase}\p{Lm}\p{Lo}\p{M}]` at character 157",
    ],
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_that_no_whole_token_shows_changes_the_ids(data, name):
    model = load_model(data, name)
    texts = [text for batch in boundaries.plan(ModelFacts(model)).items for text in batch.texts]
    right = FastEncoder(model).encode_flat(texts)[0].tobytes()
    mutants = {mutant.name: mutant for mutant in pattern_mutants(name, model)}
    for edit in EDITS[name]:
        assert FastEncoder(mutants[edit].as_model(model)).encode_flat(texts)[0].tobytes() != right, edit
