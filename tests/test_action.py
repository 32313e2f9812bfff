import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}

# Stands in for the gate: notes its arguments, and fails with or without a report.
GATE = """#!{python}
import json, pathlib, sys
pathlib.Path("arguments.json").write_text(json.dumps(sys.argv[1:]))
if {status} == 1:
    pathlib.Path("out/report.md").write_text("this run")
sys.exit({status})
"""


def test_no_expression_is_interpolated_into_a_script():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert len(scripts) == 2 and not any("${{" in script for script in scripts)


@pytest.mark.skipif(
    not shutil.which("bash") or os.name == "nt", reason="This needs bash and executable scripts."
)
@pytest.mark.parametrize(("status", "summary"), [(1, "this run"), (2, "could not run")])
def test_inputs_reach_the_gate_as_whole_arguments_and_its_verdict_comes_back(tmp_path, status, summary):
    gate = tmp_path / "the gate"
    gate.write_text(GATE.format(python=sys.executable, status=status), encoding="utf-8")
    gate.chmod(0o755)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.md").write_text("an earlier run", encoding="utf-8")
    inputs = dict.fromkeys(STEPS["check"]["env"], "") | {
        "GATE": str(gate),
        "MODELS": "a b.json\r\n\n*\n",
        "AGAINST": "cmd:node 'x.mjs' $(touch ran)\ntiktoken",
        "SHARD": "1/2",
        "ARGUMENTS": "--budget=60",
        "REPORT": "out",
    }
    environment = os.environ | inputs | {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
    result = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", STEPS["check"]["run"]], cwd=tmp_path, env=environment
    )
    assert json.loads((tmp_path / "arguments.json").read_bytes()) == [
        *("check", "--report=out", "--against=cmd:node 'x.mjs' $(touch ran)", "--against=tiktoken"),
        *("--shard=1/2", "--budget=60", "--", "a b.json", "*"),
    ]
    assert result.returncode == status and (tmp_path / "output").read_text() == f"status={status}\n"
    assert summary in (tmp_path / "summary").read_text() and not (tmp_path / "ran").exists()


@pytest.mark.skipif(
    not shutil.which("bash") or os.name == "nt", reason="This needs bash and executable scripts."
)
@pytest.mark.parametrize("needs_libraries", [True, False])
def test_a_python_that_cannot_find_libpython_is_given_its_folder(tmp_path, needs_libraries):
    python = tmp_path / "tool/bin/python"
    python.parent.mkdir(parents=True)
    starts = f'[ "$LD_LIBRARY_PATH" = "{tmp_path}/tool/lib" ] || exit 127' if needs_libraries else ""
    makes_venv = 'if [ "$2" = venv ]; then mkdir -p "$3/bin" && cp "$0" "$3/bin"; fi'
    python.write_text(f"#!/bin/sh\n{starts}\n{makes_venv}\n")
    python.chmod(0o755)
    variables = {"PYTHON": str(python), "RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "output"}
    script = ["bash", "-eo", "pipefail", "-c", STEPS["install"]["run"]]
    subprocess.run(script, cwd=tmp_path, env={"PATH": os.environ["PATH"], **variables}, check=True)
    assert (f"libraries={tmp_path}/tool/lib\n" in (tmp_path / "output").read_text()) == needs_libraries


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH.")
def test_actionlint_accepts_the_workflow_and_the_steps_of_the_action(tmp_path):
    # actionlint reads only workflows, so the action's steps are given to it as one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    steps = tmp_path / "steps.yml"
    steps.write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}), "utf-8"
    )
    for file in (steps, *ROOT.glob(".github/workflows/*.yml")):
        result = subprocess.run(["actionlint", file], cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
