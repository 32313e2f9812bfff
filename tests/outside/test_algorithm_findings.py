"""With no input given to it, `check` finds where real engines disagree on t5-small."""

import unicodedata

from equivalence import check


def test_two_releases_of_sentencepiece_differ_by_rounding(data):
    model = data / "sentencepiece" / "t5-small.model"
    report = check(model, "sentencepiece==0.2.1", oracle="sentencepiece==0.2.3", phases=["vocabulary"])
    assert report.exit_status == 1
    (finding,) = report.findings
    assert finding.cause == "sums-of-old-sentencepiece"
    assert abs(finding.diff.paths.lead) <= finding.diff.paths.rounding


def test_precompiled_loses_a_mark_that_sentencepiece_keeps(data):
    model, subject = (
        data / "sentencepiece" / "t5-small.model",
        "tokenizers on hf:google-t5/t5-small/tokenizer.json",
    )
    report = check(model, subject, oracle="sentencepiece", phases=["normalizers"])
    assert report.exit_status == 1
    (finding,) = (finding for finding in report.findings if "grapheme cluster" in (finding.explanation or ""))
    assert unicodedata.category(finding.text[-1]).startswith("M")
    assert finding.actual == finding.expected[:-1]
