"""`python locate.py MODULE...` prints, as JSON, the folders that this Python would import packages from."""

import json
import sys
from importlib.util import find_spec


def _main() -> None:
    specs = [find_spec(name) for name in sys.argv[1:]]
    # A folder without `__init__.py` that merely has the first module's name is not an installation.
    installed = specs[0] is not None and specs[0].has_location
    places = [
        place for spec in specs if spec for place in spec.submodule_search_locations or [str(spec.origin)]
    ]
    print(json.dumps(places if installed else []))


if __name__ == "__main__":
    _main()
