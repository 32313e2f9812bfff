"""The texts that encoding and training are measured on."""

import sysconfig
from collections.abc import Mapping
from pathlib import Path


def corpora(data: Path) -> dict[str, str]:
    """Returns the texts to measure on, by name."""

    def read(path: Path) -> str:
        return path.read_bytes().decode()

    return {
        "English": read(data / "corpora/en_moby_dick.txt"),
        "code": "".join(map(read, sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))),
        "Chinese": read(data / "corpora/zh_hongloumeng.txt"),
        "multilingual": read(data / "corpora/udhr_all.txt"),
    }


def mixed(texts: Mapping[str, str]) -> str:
    """Returns about 1.5 MiB of code, Chinese and many languages. A stretch of the last is about one translation."""
    languages = texts["multilingual"]
    stretches = [languages[start : start + 10_000] for start in range(70_000, len(languages), 110_000)]
    return "".join([texts["code"][-500_000:], texts["Chinese"][-130_000:], *stretches])
