"""Published ports as subjects. `python -m tools.ports.install` sets them up, and `ports()` lists them."""

import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from equivalence.cache import cache_dir
from equivalence.errors import SubjectError

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Port:
    """One published port: a table of ports.toml."""

    name: str
    registry: str
    package: str
    version: str
    models: tuple[str, ...]
    faults: tuple[str, ...]
    note: str
    # The port is given the model's tokenizer.json, and compared with tokenizers. Otherwise it stands for tiktoken.
    reads_json: bool
    # The phases to run, if not all.
    phases: tuple[str, ...]

    @property
    def engine(self) -> str:
        """The engine whose ids the port should give."""
        return "tokenizers" if self.reads_json else "tiktoken"

    @property
    def subject(self) -> str:
        """The SUBJECT string, for use from the repository's root.

        It has no absolute path if `python` is this Python.
        """
        if (self.registry, self.package) == ("pypi", "tiktoken"):
            return f"tiktoken=={self.version}"
        on_path = Path(shutil.which("python") or "").parent == Path(sys.executable).parent
        return f"cmd:{'python' if on_path else shlex.quote(sys.executable)} -m tools.ports.run {self.name}"

    def install(self) -> list[str]:
        """Creates the port's environment, unless it is cached. Returns the command that starts its adapter."""
        arguments = [self.package, self.version, self.engine, *self.models]
        if self.registry == "npm":
            folder = npm_folder(self.package, self.version)
            return ["node", str(_HERE / "adapter.mjs"), str(folder), *arguments]
        from equivalence.subjects.environments import environment

        return [
            str(environment([f"{self.package}=={self.version}"])),
            "-I",
            str(_HERE / "adapter.py"),
            *arguments,
        ]


def ports() -> dict[str, Port]:
    """Returns the ports of ports.toml, by name."""
    table = tomllib.loads((_HERE / "ports.toml").read_text(encoding="utf-8"))
    return {
        name: Port(
            name,
            row["registry"],
            row.get("package", name),
            row["version"],
            tuple(row["models"]),
            tuple(row.get("faults", ())),
            row.get("note", ""),
            row.get("reads_json", False),
            tuple(row.get("phases", ())),
        )
        for name, row in table.items()
    }


def npm_folder(package: str, version: str) -> Path:
    """Returns a cached folder whose node_modules has the package, installing it if need be."""
    release = f"{package}@{version}"
    folder = cache_dir("npm") / release.replace("/", "+")
    ready = folder / "ready"
    if ready.exists():
        return folder
    from filelock import FileLock

    if not (npm := shutil.which("npm")):
        raise SubjectError(f"{package} needs Node.js, and npm is not on the PATH.")
    with FileLock(f"{folder}.lock"):
        if not ready.exists():
            options = ["--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund"]
            done = subprocess.run([npm, "install", *options, release], capture_output=True, check=False)
            if done.returncode:
                raise SubjectError(f"Cannot install {release}:\n{done.stderr.decode(errors='replace')}")
            # Node resolves a package from the folder of the file that imports it.
            (folder / "import.mjs").write_text("export default (name) => import(name);\n", encoding="utf-8")
            ready.touch()
    return folder
