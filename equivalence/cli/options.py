"""Options that several commands share."""

from collections.abc import Callable
from typing import TypeVar

import click

from equivalence.model import Dialect

Command = TypeVar("Command", bound=Callable[..., object])

POSITIVE = click.FloatRange(min=0, min_open=True)

timeout_option = click.option(
    "--timeout", type=POSITIVE, metavar="SECONDS", help="The time allowed for a short text.  [default: 10]"
)
against_option = click.option(
    "--against",
    multiple=True,
    metavar="SUBJECT",
    help="What to check; repeatable.  [default: the engines that read MODEL]",
)
field_option = click.option(
    "--field", metavar="NAME", help="The text's field in JSON Lines, JSON and Parquet.  [default: text]"
)


def dialect_option(applies_to: str) -> Callable[[Command], Command]:
    """The option `--dialect`. Its help names the arguments that it `applies_to`."""
    return click.option(
        "--dialect",
        type=click.Choice([dialect.value for dialect in Dialect], case_sensitive=False),
        default=Dialect.TIKTOKEN.value,
        help=f"The regex dialect of {applies_to}.  [default: tiktoken]",
    )


def model_options(command: Command) -> Command:
    """Adds `pattern`, `dialect` and `special_tokens`: the keywords of `equivalence.load`."""
    for option in (
        click.option(
            "--special-token",
            "special_tokens",
            multiple=True,
            metavar="TEXT=ID",
            callback=_special_tokens,
            help="A special token, for a format that cannot store them; repeatable.",
        ),
        dialect_option("--pattern and regex:PATTERN"),
        click.option("--pattern", metavar="NAME_OR_REGEX", help="The split pattern of a rank file."),
    ):
        command = option(command)
    return command


def _special_tokens(_ctx: click.Context, _param: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    tokens = {}
    for value in values:
        text, _, token_id = value.rpartition("=")
        if not (text and token_id.isdecimal() and len(token_id) <= 20):
            raise click.BadParameter(f"{value!r} is not TEXT=ID, as in '<|endoftext|>=100257'.")
        tokens[text] = int(token_id)
    return tokens
