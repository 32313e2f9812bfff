"""`python launch.py NAME [ARGUMENT...]` runs NAME_adapter.py, keeping this folder off the import path."""

import importlib
import os
import sys
import types
from pathlib import Path


def _main() -> None:
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    package = sys.modules["_adapters"] = types.ModuleType("_adapters")
    package.__path__ = [str(folder)]
    # Panics are expected here, and printing thousands of backtraces would take long enough to look like a hang.
    os.environ["RUST_BACKTRACE"] = "0"
    # Take the streams before importing the engine, which may print as it loads.
    serve = importlib.import_module("_adapters.serve")
    requests, replies = serve.take_standard_streams()
    serve.serve(importlib.import_module(f"_adapters.{sys.argv[1]}_adapter").load, requests, replies)


if __name__ == "__main__":
    _main()
