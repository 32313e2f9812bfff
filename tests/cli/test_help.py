import subprocess
import sys

from equivalence.cli.check import command
from equivalence.inputs.phases import PHASES

SCRIPT = """
import sys
from equivalence.cli import COMMANDS, main

for command in COMMANDS:
    main([command, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_help_imports_nothing_that_does_the_work():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert "--against" in done.stdout
    heavy = {"numpy", "regex", "rich", "msgspec", "equivalence.reference", "equivalence.formats"}
    assert heavy.isdisjoint(done.stderr.split())


def test_the_help_of_check_names_every_phase():
    assert [phase for phase in PHASES if phase not in command.help] == []
