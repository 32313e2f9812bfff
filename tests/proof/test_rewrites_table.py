"""The maintainer task that decides published rewrites."""

import json

from click.testing import CliRunner

from tools.rewrites import main


def entry(name, source, engine):
    steps = [{"type": "Split", "pattern": {"Regex": source}, "behavior": "Isolated", "invert": False}]
    claim = {} if name == "original" else {"claims_equivalent_to": "original"}
    return {"name": name, "engine": engine, "source": "a port", "steps": steps, **claim}


def test_each_rewrite_is_read_as_its_own_engine_would(tmp_path):
    rewrites = [
        entry("possessive", r"\s++$", "fancy-regex"),
        entry("script", r"\s+$", "JS /gu"),
        entry("unknown", r"\s+$", "another engine"),
        entry("refused", r"(\s)\1", "fancy-regex"),
    ]
    families = [entry("original", r"\s+$", "fancy-regex")]
    (tmp_path / "in.json").write_text(json.dumps({"families": families, "rewrites": rewrites}))
    result = CliRunner().invoke(main, [str(tmp_path / "in.json"), "--out", str(tmp_path / "out.md")])
    assert result.exit_code == 0, result.output
    page = (tmp_path / "out.md").read_text(encoding="utf-8")
    assert "| possessive | original | tiktoken | equal |" in page
    assert "| script | original | javascript | **differs** | `a<U+0085>` |" in page
    assert "| unknown | original | nominal | undecided: it depends on the reading |" in page
    assert "back-reference" in page


def test_another_kind_of_file_is_refused(tmp_path):
    (tmp_path / "in.json").write_text("[]")
    result = CliRunner().invoke(main, [str(tmp_path / "in.json"), "--out", str(tmp_path / "out.md")])
    assert result.exit_code == 2
    assert "not a list of pipelines" in result.output
