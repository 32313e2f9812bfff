"""Every task of the project. `nox -l` lists them; arguments after `--` go to the task."""

import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_existing_virtualenvs = True
nox.options.sessions = ["lint", "tests", "parity"]

LOCK = "requirements-dev.txt"
ENGINES = ("tiktoken", "tokenizers", "tokenizers==0.23.3", "sentencepiece")


def install(session: nox.Session) -> None:
    # Subjects and tests start many short processes, each of which would otherwise compile its imports.
    session.env["UV_COMPILE_BYTECODE"] = "1"
    session.install("--quiet", "--requirement", LOCK, "--editable", ".")


@nox.session
def parity(session: nox.Session) -> None:
    """The gate: every embedded model against tiktoken, tokenizers 1.0 and 0.23.3, and sentencepiece.

    Arguments go to `check`.
    """
    install(session)
    chosen = any(argument.startswith("--against") for argument in session.posargs)
    against = [] if chosen else [f"--against={engine}" for engine in ENGINES]
    session.run("equivalence", "check", *against, *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """The test suite. Arguments go to pytest."""
    install(session)
    session.run("pytest", "--numprocesses=auto", "--dist=worksteal", *session.posargs)


@nox.session
def bounds(session: nox.Session) -> None:
    """The tests of the fast path, with every index in its kernels checked."""
    install(session)
    session.run(
        "pytest", "--numprocesses=auto", "tests/fast", *session.posargs, env={"NUMBA_BOUNDSCHECK": "1"}
    )


@nox.session(venv_backend="uv", reuse_venv=False)
def oldest(session: nox.Session) -> None:
    """The tests that rest most on Python and on our dependencies, with the oldest release of each dependency.

    `--force-python PATH` chooses the Python. Arguments go to pytest, in place of those tests.
    """
    session.install("--quiet", "--resolution=lowest-direct", "--editable", ".")
    session.install("--quiet", "--group=dev")
    tests = session.posargs or ("tests/unicode", "tests/fast/test_tables.py", "tests/formats/test_hub.py")
    session.run("pytest", "--numprocesses=auto", "--dist=worksteal", *tests)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, strict mypy on the source, and the direction of imports."""
    install(session)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session(venv_backend="uv", reuse_venv=False)
def beside_transformers(session: nox.Session) -> None:
    """Install the wheel into a transformers project, check that no engine changes, and run the plugin there."""
    project = Path(session.create_tmp()).resolve()
    session.run("uv", "build", "--quiet", "--wheel", f"--out-dir={project}", external=True)
    shutil.copy("tests/installed/project_tests.py", project / "test_project.py")
    (project / "pytest.ini").touch()
    session.chdir(project)

    def engines() -> list[str]:
        frozen = str(session.run("uv", "pip", "freeze", "--quiet", silent=True, external=True))
        return [
            line for line in frozen.split() if line.startswith(("tiktoken=", "tokenizers=", "transformers="))
        ]

    session.install("--quiet", "transformers==5.27.1", "pytest")
    before = engines()
    session.install("--quiet", *map(str, project.glob("*.whl")))
    if not before or engines() != before:
        session.error(f"Installing changed the engines from {before} to {engines()}.")
    session.run("uv", "pip", "check", external=True)
    session.run("pytest")


@nox.session
def outside(session: nox.Session) -> None:
    """Tests on real vocabularies and other projects' vectors: `nox -s outside -- FOLDER`."""
    if not session.posargs:
        session.error("Name the folder of outside data. docs/development.md says what it holds.")
    install(session)
    folder, *rest = session.posargs
    session.run("pytest", "tests/outside", f"--data={folder}", *rest)


@nox.session
def lock(session: nox.Session) -> None:
    """Pin the development dependencies again."""
    session.install("uv")
    options = (
        "--universal",
        "--all-extras",
        "--group=dev",
        "--python-version=3.11",
        "--no-header",
        "--no-annotate",
    )
    session.run(
        "uv",
        "pip",
        "compile",
        "--quiet",
        "pyproject.toml",
        *options,
        f"--output-file={LOCK}",
        *session.posargs,
    )


def tool(name: str, module: str, description: str, *needs: str) -> None:
    """A session that runs a module of tools/."""

    def run(session: nox.Session) -> None:
        install(session)
        if needs:
            session.install(*needs)
        session.run("python", "-m", f"tools.{module}", *session.posargs)

    run.__doc__ = description
    nox.session(name=name)(run)


tool("differential", "differential", "200,000 random models and texts against both releases of tokenizers.")
tool("power", "power", "Measure how many faults each phase catches, into reports/power.md: `-- FOLDER`.")
tool("audits", "audits", "Audit models of the Hugging Face Hub, into reports/models.md.")
tool("ports", "ports.report", "Check the published ports, into reports/ports.md.")
tool("figures", "figures", "Measure speed beside the alternatives, into docs/figures.md: `-- FOLDER`.")
tool("models", "embedded_models", "Train the embedded models again.")
tool("tables", "unicode_tables", "Generate the Unicode tables again. Needs npm.", "unicodedata2")
tool("rewrites", "rewrites", "Decide the published rewrites of patterns, into docs/rewrites.md: `-- FILE`.")
tool("schema", "report_schema", "Write docs/report.schema.json again.")
