"""`nox -s bounds` relies on kernels raising an error for an index out of range."""

import os
import subprocess
import sys

PROGRAM = """
import numpy as np
from equivalence.fast import pairs

entries = np.arange(4)
pairs._insert(4, table := pairs.pairs_of(entries, entries, entries), entries[:4])
print("in range")
pairs._insert(4, table, entries[:3])
"""


def test_a_read_past_the_end_of_an_array_is_an_error():
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    ran = subprocess.run([sys.executable, "-c", PROGRAM], env=env, capture_output=True, text=True, timeout=60)
    assert ran.stdout == "in range\n" and "IndexError: A kernel used an index" in ran.stderr
