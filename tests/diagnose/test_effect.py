from equivalence.core.answer import Pieces
from equivalence.diagnose.effect import Damage, effect_of
from equivalence.reference import Reference
from tests.fakes import BYTES


def test_pieces_that_are_halves_of_a_surrogate_pair_spell_another_text():
    halves = Pieces(["\ud83d", "\ude00"])
    assert effect_of(Reference(BYTES), Pieces(["\U0001f600"]), halves) is Damage.OTHER_TEXT


def test_pieces_of_any_length_that_are_cut_inside_a_character_spell_the_same_text():
    cut = Pieces(["caf\udcc3", "\udca9"])
    assert effect_of(Reference(BYTES), Pieces(["caf\xe9"]), cut) is Damage.SAME_TEXT
