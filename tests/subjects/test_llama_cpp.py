"""llama.cpp as a subject. The tests that run it skip on a machine that has no libllama."""

import os
import struct
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

from equivalence import Reference, check, load
from equivalence.compare.tokenizer import SubjectTokenizer
from equivalence.core.answer import same
from equivalence.core.case import Encode
from equivalence.errors import SubjectError
from equivalence.faults.catalogue import CATALOGUE
from equivalence.faults.fault import Applied
from equivalence.faults.simulation import Simulation
from equivalence.files import SHIPPED
from equivalence.formats import save
from equivalence.formats.gguf.pre import pre_table
from equivalence.known.entries import shipped_known
from equivalence.model.alphabet import to_stand_ins
from equivalence.subjects import Unsupported, llama_library, resolve
from equivalence.subjects.adapters.llama_cpp_adapter import UnknownInterface, vocab_only_offset
from equivalence.subjects.llama_library import find_libllama
from tools.small_ggufs import bpe
from tools.witness_ggufs import FOLDER, witnesses


def has_llama_cpp():
    try:
        return bool(find_libllama(None))
    except SubjectError:
        # CI sets this, so that these tests cannot be skipped there unnoticed.
        assert not os.environ.get("EQUIVALENCE_TESTS_NEED_LLAMA_CPP")
        return False


needs_llama_cpp = pytest.mark.skipif(not has_llama_cpp(), reason="needs libllama")


def put(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return str(path)


def new_causes(report):
    return sorted(str(finding.cause) for finding in report.findings if not finding.known)


def test_the_witness_files_are_up_to_date():
    assert {path: path.read_bytes() for path in FOLDER.glob("*.gguf")} == witnesses()


@pytest.mark.parametrize("file", ["lib/libllama.so.0", "build/bin/libllama.dylib", "bin/Release/llama.dll"])
def test_a_build_is_found_by_its_file_or_its_folder_and_identified_by_its_content(tmp_path, file):
    library = put(tmp_path / file, b"one")
    before = resolve(f"llama.cpp@{tmp_path}")
    assert before.command[-1] == library == resolve(f"llama.cpp@{library}").command[-1]
    build = before.build
    put(tmp_path / file, b"two")
    assert resolve(f"llama.cpp@{tmp_path}").build != build


def test_without_a_build_the_error_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setattr(llama_library, "_usual_folders", lambda: iter([tmp_path]))
    with pytest.raises(SubjectError, match=r"no libllama on this machine.*conda install"):
        _ = resolve("llama.cpp").command
    with pytest.raises(SubjectError, match="no libllama at"):
        resolve(f"llama.cpp@{tmp_path}")
    with pytest.raises(SubjectError, match=r"Write llama\.cpp@PATH"):
        resolve("llama.cpp==9222")


def test_another_library_is_an_error():
    import _ctypes

    if not getattr(_ctypes, "__file__", None):
        pytest.skip("needs a shared library")
    report = check(FOLDER / "bpe.gguf", f"llama.cpp@{_ctypes.__file__}", phases="fixtures")
    assert report.exit_status == 2 and "has no llama_log_set" in str(report)


def test_only_the_known_layouts_of_the_parameters_are_called():
    def parameters(integers, bools):
        return (bytes(16) + struct.pack(f"<{len(integers)}i", *integers) + bytes(32) + bytes(bools)).ljust(
            256, b"\7"
        )

    assert vocab_only_offset(parameters([-1, 1, 0, 0], [0, 1, 0, 0])) == 64
    assert vocab_only_offset(parameters([-1, 1, 1, 0, 0, 0], [0, 0, 1, 0])) == 72
    for integers, bools in [
        ([-1, 1, 0, 0], [1, 1, 0, 0]),
        ([-1, 1, 0, 0], [0, 9, 0, 0]),
        ([1] * 8, [0, 1, 0, 0]),
    ]:
        with pytest.raises(UnknownInterface):
            vocab_only_offset(parameters(integers, bools))


@needs_llama_cpp
def test_llama_cpp_does_what_each_fault_and_known_difference_says():
    # A build has either the first of these faults, or the others.
    of_some_builds = {"all-marks-removed", "free-marks-kept", "always-lowercases"}
    of_some_builds |= {"tilde-is-no-symbol", "marks-left-out-of-words"}
    faults = [fault for fault in CATALOGUE.values() if fault.witness.model.endswith(".gguf")]
    assert {entry.cause for entry in shipped_known() if entry.subject == "llama.cpp"} < {
        f.name for f in faults
    }
    with resolve("llama.cpp").open() as session:
        for fault in faults:
            model, case = load(SHIPPED / fault.witness.model), fault.witness.case
            session.load(model)
            (actual,) = SubjectTokenizer(session, Reference(model)).ask(case.op, [case.input])
            right = fault.name in of_some_builds and same(actual, Simulation(model).answer(case))
            assert right or same(actual, Simulation(model, [Applied(fault)]).answer(case)), fault.name


@needs_llama_cpp
@pytest.mark.parametrize("name", ["gpt-2", "spm", "ugm"])
def test_llama_cpp_passes_on_its_own_file(name):
    report = check(FOLDER / f"{name}.gguf", "llama.cpp", phases=["fixtures", "specials", "decoding"])
    assert report.passed, new_causes(report)


@needs_llama_cpp
def test_llama_cpp_splits_and_wraps_as_the_table_says_for_each_name(tmp_path):
    """Every pair of bytes in the texts can merge, so that most cuts show in the ids."""
    random = Random(0)
    parts = [*"aZ19 \n\r\t'.!/-_(\xe9\xc9\u4e2d\u3042\uac00\u0661\u20ac\u3002", "'s", "'LL", "  ", "123"]
    texts = ["".join(random.choices(parts, k=random.randint(1, 9))) for _ in range(120)]
    merges = [
        " ".join(pair) for pair in {pair: 0 for t in texts for pair in pairwise(to_stand_ins(t.encode()))}
    ]
    collapsed, compared = Applied(CATALOGUE["case-classes-collapsed"]), 0
    with resolve("llama.cpp").open() as session:
        for name, pre in pre_table().items():
            # Build b9222 gives this name Llama 3's pattern.
            if pre.byte_level and name != "pixtral":
                model = load(put(tmp_path / f"{name}.gguf", bpe(merges, pre=name)))
                if isinstance(session.load(model), Unsupported):
                    assert "new" in pre.flags
                    continue
                expected = Simulation(model, [collapsed], fast=False).ask(Encode(wrap=True), texts)
                assert session.encode(texts, wrap=True) == expected, name
                compared += 1
    assert compared > 70


@needs_llama_cpp
def test_a_long_run_under_falcons_patterns_crashes_and_is_named(tmp_path):
    gguf, corpus = put(tmp_path / "a.gguf", bpe(pre="falcon")), put(tmp_path / "run.txt", b"!" * 60_000)
    assert new_causes(check(gguf, "llama.cpp", phases="corpus", corpus=corpus)) == ["regex-stack-overflow"]


@needs_llama_cpp
def test_a_model_is_converted_for_llama_cpp():
    assert check("r50k", "llama.cpp", phases="fixtures").passed


@needs_llama_cpp
def test_cleaning_up_spaces_is_accepted_only_of_a_file_that_declares_it(tmp_path):
    gguf = put(tmp_path / "a.gguf", bpe())
    save(load(gguf), tmp_path / "source.json")
    report = check(tmp_path / "source.json", gguf, phases="fixtures")
    assert new_causes(report) == ["detokenize-deletes-spaces"]
    assert check(gguf, gguf, phases="fixtures").passed


@needs_llama_cpp
def test_korean_under_wordpiece_is_named_and_fails_the_check(tmp_path):
    corpus = put(tmp_path / "korean.txt", "\ud55c".encode())
    report = check(FOLDER / "wpm.gguf", "llama.cpp", phases="corpus", corpus=corpus)
    assert new_causes(report) == ["one-code-point-nfd"]


@needs_llama_cpp
def test_a_pre_that_the_build_lacks_is_status_2(tmp_path):
    report = check("r50k", put(tmp_path / "a.gguf", bpe(pre="from-the-future")), phases="fixtures")
    assert report.exit_status == 2 and "too old for this file" in str(report)


def test_only_llama_cpp_runs_a_file_whose_pre_is_unknown(tmp_path):
    gguf = put(Path(tmp_path, "a.gguf"), bpe(pre="from-the-future"))
    assert resolve(gguf).file.definition is None
    report = check("r50k", f"reference on {gguf}", phases="fixtures")
    assert report.exit_status == 2 and "Only llama.cpp can run" in str(report)
