"""The `decoding` phase reaches every token, in every place."""

from dataclasses import replace

import pytest

from equivalence import check
from equivalence.formats import save
from tests.fakes import BYTES, faulty
from tests.proof.small_models import ranked

RARE = 4001


@pytest.mark.parametrize("at", [0, -1])
def test_a_subject_that_is_wrong_only_with_one_token_first_or_last_fails(at, tmp_path):
    path = tmp_path / "large.json"
    save(replace(BYTES, algorithm=ranked(*(f"w{n}" for n in range(9000))), added_tokens=()), path)
    report = check(path, faulty(path, ["decode"], loses=RARE, at=at), phases=["decoding"])
    assert (report.exit_status, [finding.ids[at] for finding in report.findings]) == (1, [RARE])


@pytest.mark.parametrize(("feature", "status"), [("decode", 0), ("control_tokens", 1)])
def test_control_tokens_are_decoded_by_a_subject_that_declares_them(feature, status):
    subject = faulty("embedded:tiny-tekken", [feature], replaces=("[INST]", ""))
    report = check("embedded:tiny-tekken", subject, phases=["decoding"])
    assert (report.exit_status, "control_tokens" in {gap.name for gap in report.gaps}) == (status, not status)
