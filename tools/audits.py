"""Audits models of the Hugging Face Hub, and writes reports/models.md.

The page is written again after each model, and a model that it already has is passed over, so a run that was
stopped goes on where it was. Name models to audit them again. The exit status is 2 if an audit had a problem.
"""

import re
import sys
from pathlib import Path

import click

from equivalence.commands.audit import audit
from equivalence.files import write_atomically
from equivalence.render import write_all
from equivalence.render.markdown import audit_table, bullets

REPORTS = Path(__file__).parents[1] / "reports"
PAGE = REPORTS / "models.md"

# One model of each tokenizer.
MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai/whisper-tiny",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google/flan-t5-small",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/all-mpnet-base-v2",
)

_INTRODUCTION = """\
# Audits of public models

What `equivalence audit hf:ORG/NAME` finds in the main branch of each model. `nox -s audits` writes this page, and
[docs/audit.md](../docs/audit.md) explains the tables. A difference is between a loader and what the repository's files
declare. It does not say which of the two the model was trained with.
"""


def _finished() -> dict[str, str]:
    """The text of each section that the page has, by its model."""
    _, *parts = re.split(r"(?m)^## (.*)\n", PAGE.read_text(encoding="utf-8") if PAGE.exists() else "")
    return {name: text.strip() for name, text in zip(parts[::2], parts[1::2], strict=True)}


def _write_page(sections: dict[str, str]) -> None:
    blocks = [_INTRODUCTION.strip()]
    if waiting := [name for name in MODELS if name not in sections]:
        blocks.append(f"Not yet audited: {', '.join(waiting)}.")
    blocks += (
        f"## {name}\n\n{sections[name]}" for name in dict.fromkeys([*MODELS, *sections]) if name in sections
    )
    write_atomically(PAGE, ("\n\n".join(blocks) + "\n").encode())


@click.command(help=__doc__)
@click.argument("names", nargs=-1, metavar="[ORG/NAME]...")
def main(names: tuple[str, ...]) -> None:
    sections, status = _finished(), 0
    for name in names or [name for name in MODELS if name not in sections]:
        report = write_all(audit(f"hf:{name}"), REPORTS / "latest" / "audits" / name)
        click.echo(f"{name}: status {report.exit_status} in {report.seconds:.0f} s")
        if report.problems:
            # It is left off the page, so that the next run tries it again.
            click.echo("\n".join(bullets(report.problems)), err=True)
            status = 2
        else:
            sections[name] = audit_table(report)
            _write_page(sections)
    sys.exit(status)


if __name__ == "__main__":
    main()
