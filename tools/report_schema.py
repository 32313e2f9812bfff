"""Writes docs/report.schema.json from the records of `equivalence.report.records`."""

import json
from pathlib import Path

from equivalence.files import write_atomically
from equivalence.report.store import schema

PUBLISHED = Path(__file__).parent.parent / "docs" / "report.schema.json"

if __name__ == "__main__":
    write_atomically(PUBLISHED, (json.dumps(schema(), indent=2) + "\n").encode())
