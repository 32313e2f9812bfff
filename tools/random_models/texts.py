"""The characters of the random models, and texts of them. Some rule singles out each one, so short texts suffice."""

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy

from equivalence.model import Model
from tools.random_models.choices import picks

COMMON = "aaabbc    \n-1"
RARE = (
    "AB2_.,'s|#\t\r\x00\x01\x85\xa0\u200b\u200d\ufeff\ufffd\u2581\u0120"
    # Case, composition and compatibility; the last of each row is newer than tokenizers 0.23's tables.
    "\xc9\xe9e\u0301\u0334\u0130\u03a3\xdf\ua7dd"
    "\ufb01\uac01\u1100\u1161\u1df6\u32ff"
    # Numbers, punctuation and scripts. The stand-in of U+00F2's second byte is a digit.
    "\xb2\xf2\u2167\U00012550$\u20ac\xab\u166d\u2e43\u4e2d\u3042\u30fc\u044f\u0860\U0001f600"
)
# Letters of each UTF-8 length, from which a vocabulary's words are made.
WORD_LETTERS = "aab \xe9\u4e2d\u6587\u2581\U0001f600"
_IN_RUNS = WORD_LETTERS + "A1\xb2'.-\n\r\0\u0301<s>"


def short_texts(*models: Model) -> SearchStrategy[str]:
    """Up to twelve characters and added tokens of these models: 3/5 common, 1/5 rare and 1/5 added."""
    added = [token.content for model in models for token in model.added_tokens] or COMMON
    table = [
        *(COMMON * 12),
        *RARE,
        *(added[index % len(added)] for index in range(256 - 12 * len(COMMON) - len(RARE))),
    ]
    return picks(table, 0, 12).map("".join) | picks(table, 4, 12).map("".join)


@st.composite
def texts_of_runs(draw: DrawFn, also: str = "") -> str:
    """Up to 120 short runs of a few characters, so that pieces get long. `also` adds characters to choose from."""
    characters = draw(picks(_IN_RUNS + also, 1, 30))
    runs = [character * times for character in characters for times in (1, 1, 1, 1, 2, 3)]
    count = draw(st.sampled_from((0, 1, 3, 8, 30, 120)))
    return "".join(draw(picks(runs, count, count)))
