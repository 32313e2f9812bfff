"""Runs `check` as pytest tests, one for each model, subject and phase.

    from equivalence.pytest_plugin import parity_tests

    test_parity = parity_tests("cl100k_base", my_tokenizer.encode)

pytest imports this module in every project where the package is installed, so it imports nothing until used.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from equivalence.commands.check import ModelSpec, SubjectSpec

_OPTIONS_OF_PHASE = {
    "fixtures": ("fixtures",),
    "corpus": ("corpus", "field", "digests", "resume", "scheduler"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    """Adds the option --equivalence-seed."""
    parser.getgroup("equivalence").addoption(
        "--equivalence-seed", type=int, metavar="N", help="the seed of the tokenizer parity tests"
    )


def pytest_configure(config: pytest.Config) -> None:
    """Registers the marker `equivalence`."""
    config.addinivalue_line("markers", "equivalence: a tokenizer parity test")


def parity_tests(
    models: ModelSpec | Sequence[ModelSpec],
    subjects: SubjectSpec | Sequence[SubjectSpec],
    *,
    phases: Sequence[str] | None = None,
    **options: Any,
) -> Callable[..., None]:
    """Returns a parametrized test. Assign it to a name that starts with `test`. The keywords are those of `check`."""
    from equivalence.errors import EquivalenceError
    from equivalence.model import Model
    from equivalence.run.options import Options

    model_list = [models] if isinstance(models, str | PathLike | Model) else list(models)
    subject_list = (
        [subjects] if isinstance(subjects, str | PathLike) or callable(subjects) else list(subjects)
    )
    chosen = Options(phases=phases, **options).chosen_phases
    if not (model_list and subject_list and chosen):
        raise EquivalenceError("parity_tests needs at least one model, one subject and one phase.")
    if options.get("update_known"):
        raise EquivalenceError("A test runs one phase only. Use `equivalence check --update-known` instead.")

    # The ids hold no address, so that every xdist worker collects the same tests.
    def subject_name(subject: SubjectSpec) -> str:
        return getattr(subject, "__name__", "subject") if callable(subject) else str(subject)

    @pytest.mark.equivalence
    @pytest.mark.parametrize("phase", chosen)
    @pytest.mark.parametrize("subject", subject_list, ids=subject_name)
    @pytest.mark.parametrize("model", model_list, ids=lambda model: str(getattr(model, "name", model)))
    def test(pytestconfig: pytest.Config, model: ModelSpec, subject: SubjectSpec, phase: str) -> None:
        seed = pytestconfig.getoption("equivalence_seed", None)
        # `check` runs the user's fixtures and corpus under any phase, so each goes to its own phase's test alone.
        unused = [name for owner, names in _OPTIONS_OF_PHASE.items() if owner != phase for name in names]
        keywords = {name: value for name, value in options.items() if name not in unused}
        if seed is not None:
            keywords["seed"] = seed
        _run(model, subject, phase, keywords, required=phases is not None or phase in _OPTIONS_OF_PHASE)

    return test


def _run(
    model: ModelSpec, subject: SubjectSpec, phase: str, options: dict[str, Any], *, required: bool
) -> None:
    """Runs one phase. If it has no case for this pair, the test is skipped, or fails if the phase is `required`."""
    from equivalence.commands.check import check
    from equivalence.core.verdict import GapKind, Status, Topic
    from equivalence.errors import EquivalenceError
    from equivalence.render import summary
    from equivalence.render.terminal import report_text

    try:
        report = check(model, subject, phases=[phase], **options)
    except EquivalenceError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    if report.passed:
        print(report_text(report))  # what was known or left out, for `pytest -rP`
        return
    problems = {gap.topic for gap in report.gaps if gap.kind is GapKind.PROBLEM}
    if not required and report.exit_status == Status.INCOMPLETE and problems == {Topic.NO_CASES}:
        reasons = " ".join(gap.detail for gap in report.gaps if gap.topic is Topic.FEATURE)
        pytest.skip(reasons or f"The {phase} phase has no case for this model.")
    # pytest's short summary shows the first line.
    pytest.fail(f"{summary.last_line(report)[1]}\n\n{report_text(report)}", pytrace=False)
