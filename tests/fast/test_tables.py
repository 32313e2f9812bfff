import functools
import mmap
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from threading import Barrier

import numpy as np
import pytest

from equivalence import cache
from equivalence.cache import cache_dir
from equivalence.fast import FastEncoder, jit, store
from equivalence.fast.memory import table_of_zeros
from equivalence.fast.pieces import pack
from equivalence.fast.pipeline import _run_steps
from equivalence.fast.strings import tally
from equivalence.model import Bpe, ByList, Model, WordPiece
from equivalence.reference import Reference


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_dir", lambda name: tmp_path if name == "tables" else cache_dir(name))
    return tmp_path


def test_a_stored_table_is_built_once_and_again_if_it_is_damaged(folder):
    builds = []

    def build():
        builds.append(1)
        return [np.arange(1000)]

    assert store.stored(b"a", build)[0][-1] == store.stored(b"a", build)[0][-1] == 999
    assert len(builds) == 1
    (path,) = folder.glob("*.arrays")
    sound = path.read_bytes()
    for damaged in (b"", sound[:500], sound[:4000] + b"\xff" + sound[4001:]):
        path.write_bytes(damaged)
        assert np.array_equal(store.stored(b"a", build)[0], np.arange(1000))
    assert len(builds) == 4


def test_a_large_table_needs_no_support_for_huge_pages(monkeypatch):
    monkeypatch.delattr(mmap, "MADV_HUGEPAGE", raising=False)
    assert np.array_equal(table_of_zeros(1 << 20, np.int64), np.zeros(1 << 20))


def test_vocabularies_that_differ_in_anything_do_not_share_stored_tables(folder, monkeypatch):
    monkeypatch.setattr(store, "_STORED_FROM", 0)
    bpe = Bpe({b"a": 0, b"b": 1, b"ab": 2}, ByList(((b"a", b"b"),)), byte_level=False)
    variants = [
        ({}, [2]),
        ({"order": ByList(())}, [0, 1]),
        ({"order": ByList(()), "whole_piece_lookup": True}, [2]),
        ({"vocabulary": {b"a": 0, b"b": 1, b"ab": 3}}, [3]),
    ]
    for change, ids in variants * 2:
        assert FastEncoder(Model("m", replace(bpe, **change))).encode("ab").tolist() == ids
    assert len(list(folder.glob("*.arrays"))) == len(variants)


def test_pairs_that_overflow_their_buckets_are_found():
    rng, letters = random.Random(0), [chr(code) for code in range(0x100, 0x200)]
    # The table is as full as it gets.
    merges = [(a.encode(), b.encode()) for a, b in rng.sample([*product(letters, letters)], 4900)]
    tokens = [*map(str.encode, letters), *map(b"".join, merges)]
    model = Model(
        "pairs", Bpe({token: i for i, token in enumerate(tokens)}, ByList(tuple(merges)), byte_level=False)
    )
    texts = [token.decode() + rng.choice(letters) for token in tokens]
    assert [ids.tolist() for ids in FastEncoder(model).encode_batch(texts)] == [
        *map(Reference(model).encode, texts)
    ]


def test_a_tally_that_outgrows_its_table_counts_every_piece():
    pieces = [b"%d" % number for number in range(120_000)]
    long = b"more than twelve bytes"
    assert [*tally(pack([*pieces, long, b"7", b"7", long]))] == [
        dict.fromkeys(pieces, 1) | {b"7": 3, long: 2}
    ]


def test_a_trie_whose_branches_interleave_finds_its_keys_and_no_others():
    rng = random.Random(0)
    letters = [chr(code) for code in range(1, 128)]
    entries = {"".join(rng.choices(letters, k=rng.randint(1, 3))) for _ in range(6000)}
    vocabulary = {entry.encode(): token_id for token_id, entry in enumerate(sorted(entries))}
    model = Model("words", WordPiece(vocabulary, continuing_prefix=b""))
    texts = ["".join(rng.choices(letters, k=3)) for _ in range(2000)] + [entry + "a" for entry in entries]
    assert [ids.tolist() for ids in FastEncoder(model).encode_batch(texts)] == [
        *map(Reference(model).encode, texts)
    ]


_COMPILE = """
import sys
import numpy as np
from equivalence.fast.pairs import pairs_of
pairs_of(*np.ones((3, 1), np.int64))
print("numba" in sys.modules)
"""


def start_kernel(cache_folder):
    environment = {**os.environ, "EQUIVALENCE_CACHE_DIR": str(cache_folder)}
    return subprocess.Popen([sys.executable, "-c", _COMPILE], env=environment, stdout=subprocess.PIPE)


def test_one_of_two_processes_compiles_a_kernel_and_a_damaged_one_is_compiled_again(tmp_path):
    processes = [start_kernel(tmp_path) for _ in range(2)]
    assert sorted(process.communicate()[0].strip() for process in processes) == [b"False", b"True"]
    (kernel,) = tmp_path.glob("kernels/*.kernel")
    code = bytearray(kernel.read_bytes())
    code[len(code) // 2] ^= 1
    kernel.write_bytes(code)
    assert [start_kernel(tmp_path).communicate()[0].strip() for _ in range(2)] == [b"True", b"False"]


_OUTLIVE = """
from equivalence.fast import FastEncoder
from equivalence.model import Model, WordLevel
function = FastEncoder(Model("m", WordLevel({})))._pipeline(False, False)._acquire(0).encode
print(function.__name__)
"""


def test_a_builtin_that_outlives_its_workspace_reads_no_freed_memory():
    """Python's debugging allocator overwrites what is freed, so such a read crashes."""
    environment = {**os.environ, "PYTHONMALLOC": "debug"}
    assert subprocess.check_output([sys.executable, "-c", _OUTLIVE], env=environment).strip() == b"kernel"


def test_threads_that_load_a_kernel_at_once_share_its_code(monkeypatch):
    arguments, started = (np.zeros(0, np.int64),), Barrier(4)
    code = _run_steps._machine_code(arguments)

    @functools.cache
    def loaded(code):
        time.sleep(0.02)
        return real(code), object()

    def bound(_):
        started.wait()
        return jit.Kernel(_run_steps._function).bind(*arguments)

    real, seen = jit._loaded, []
    monkeypatch.setattr(jit, "_loaded", lambda code: seen.append(loaded(code)) or real(code))
    with ThreadPoolExecutor(4) as pool:
        assert [step.run(7) for step in pool.map(bound, range(4))] == [7] * 4
    assert seen == [loaded(code)] * 4
