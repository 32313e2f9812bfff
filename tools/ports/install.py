"""Installs the named ports, or all of them, and prints each one's name, models and SUBJECT string."""

import click

from equivalence.errors import EquivalenceError
from tools.ports import ports


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(ports())), metavar="[PORT]...")
def main(names: tuple[str, ...]) -> None:
    for port in (port for port in ports().values() if port.name in names or not names):
        try:
            port.install()
        except EquivalenceError as error:
            raise click.ClickException(str(error)) from error
        click.echo(f"{port.name}\t{' '.join(port.models)}\t{port.subject}")


if __name__ == "__main__":
    main()
