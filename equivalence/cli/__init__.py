"""The command line. Each command is the function `command` in the module of the same name."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Any

import click

from equivalence.cli.failures import errors_as_status_2
from equivalence.errors import suggestion

# The summaries are listed here so that `--help` imports no command.
COMMANDS = {
    "check": "Compare tokenizers with the reference, or with each other.",
    "audit": "Say whether a model gives the same tokens however it is loaded.",
    "diff": "Compare the pieces, tokens and merges of one text.",
    "prove": "Decide whether two models agree on every text.",
    "lint": "Find defects in a model.",
    "convert": "Write a model in another format.",
    "encode": "Print the reference's ids for a text.",
    "decode": "Print the reference's text for ids.",
    "train": "Learn a vocabulary from text.",
    "export": "Write test vectors for a project without Python.",
    "report": "Render, merge or compare stored reports.",
    "bench": "Time tokenizers on a corpus.",
    "adapter": "Try an adapter and say what is wrong with it.",
    "list": "List the embedded models, or the catalogue of faults.",
}


class _Commands(click.Group):
    """The group of commands. It imports each only when it is run, and turns errors into status 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}.{suggestion(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"equivalence.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def main(self, *args: Any, **options: Any) -> Any:
        # On Windows click expands wildcards and variables in every argument, which would alter a TEXT.
        options.setdefault("windows_expand_args", sys.argv[1:2] not in (["diff"], ["encode"]))
        # On its way out, Python searches all objects for cycles. For a large model, that takes up to a second.
        atexit.register(gc.freeze)
        with errors_as_status_2():
            return super().main(*args, **options)

    # Errors are caught in these two as well, because click's `main` gives some of them status 1.
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with errors_as_status_2():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with errors_as_status_2():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tokenizer-equivalence")
def main() -> None:
    """Do two tokenizers give the same tokens? If not, on what smallest input, and why?"""
