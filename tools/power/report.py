"""Renders reports/power.md, and decides whether the targets are met."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from equivalence.inputs.phases import PHASES
from tools.power import algorithm_mutants, map_mutants, mutants, output_mutants
from tools.power.confirm import CheckSummary
from tools.power.measure import Measurement
from tools.power.sources import BASELINES, EXCERPT, GENERATED, HYPOTHESIS_EXAMPLES, SOURCES
from tools.power.subject import Group

_BY_PHASE = (Group.CATALOGUE, Group.PATTERN, Group.CLASS, Group.DROPPED, Group.SWAPPED)

_METHOD = f"""\
## How it is measured

**Subjects.** Each has one fault and one fixed vocabulary, and gives ids alone, except that a fault of special
tokens, wrapping, decoding, streams, offsets or surrogates has that one feature.

| Group | What it is |
|---|---|
| catalogue | Every fault of `equivalence list faults`, with the parameters in `tools/power/catalogued.py`; some \
have several sets. It runs on a real vocabulary, or on its witness model if it has no effect on a real one. |
| invented | Faults with rare triggers that the catalogue lacks, in `tools/power/invented.py`. |
| pattern edits | Every single edit of the patterns of r50k_base, cl100k_base and o200k_base. |
| one code point misclassified | For each of those three, {mutants.MISCLASSIFIED} draws of a character and a class. |
| dropped merges | For gpt2.json and for cl100k_base as a merge list, {mutants.DROPPED} merges drawn evenly. |
| swapped merges | For the same two, {mutants.SWAPPED} pairs of merges, from {mutants.NEAREST_SWAP} places to half \
the list apart. |
| normalizer tables | For each normal form and each other normalizer with a table, on a byte-level model, and \
for bert-base-uncased: entries dropped, added or changed, each edge of Hangul's ranges moved by one, \
and ASCII blocks copied unseen. |
| character map rules | For t5-small, and for its normalizer on a model with byte fallback, {map_mutants.MUTANTS} \
rules dropped, changed or added. |
| Unigram entries and scores | For t5-small's two files, {algorithm_mutants.DROPPED} entries dropped and \
{algorithm_mutants.MOVED} scores moved, each by the least power of two that changes a random text of up \
to three entries. |
| entries and scores of BPE by score | The same for Llama 2, where a merge is moved by that many places. |
| WordPiece and WordLevel entries | For bert-base-uncased as each, {algorithm_mutants.WORDS} entries dropped, \
cut short or found in the wrong place in a word, or wrong limits. |
| decoders, streams, offsets | For each of several embedded models, up to {output_mutants.DRAWN} single changes to the \
reference's code for that operation, kept if one of {output_mutants.SEARCHED} random cases shows a wrong answer \
that is no exception. For decoders and streams, also each bound of UTF-8's table moved by one. |

A mutant is left out only if `prove` shows that its ids equal the model's on every text. An undecided one counts
as a fault. Where `prove` cannot express the change, the mutant is made together with a text that should show it, and
is kept only if that text does. The phases never see that text.

The generators were improved against these very subjects, kind by kind, so expect a lower share on
faults of a kind that is not here.

**Texts.** Each phase's plan goes through the gate's own code, to a subject that records what it is sent. A fault
is caught if a fresh subject answers one of those requests wrongly. `fixtures` and `properties` are not counted
among the generated phases. The baselines compare ids, with special tokens off:

| Baseline | Texts |
|---|---|
| vectors | Every text of the public vectors of JTokkit, SharpToken and llama.cpp, whichever model it is for. |
| Hypothesis | {HYPOTHESIS_EXAMPLES:,} examples of `text()`, with seed 0. |
| corpora | Moby-Dick, the Universal Declaration of Human Rights in many languages, and Hongloumeng: 11 MB, each \
file as one text. |

Each phase is measured on r50k_base, cl100k_base, o200k_base and gpt2.json. On any other model, and for the invented
faults, the generated phases stop at the first that catches the fault. On those other models the corpora are the
first {EXCERPT:,} characters of each file, and a model with scores gets those line by line.
Subjects that run in plain Python skip the largest phases unless no
other phase catches them, and are left out of those phases' shares. A catalogue fault that does not change the model
skips `characters` and `vocabulary`. A moved merge skips `sizes`. A pattern that matches the empty string skips all
three.

**Shortcuts.** A text whose pieces are right is not merged, a fault of merging is compared piece by piece, and a
moved merge is tried only on the pieces that hold its bytes. A mutant of a normalizer, an entry or a score is tried
only on the texts that hold its characters, which can only lower a share. The whole checks above use none of these.

**Time** is the CPU time of `check` itself, from the start of a phase to the end of the first request that is
answered wrongly: making the texts and the right answers. It leaves out loading the model, the subject's own time,
and shrinking and naming the difference. Phases share what they derive from a model, and the first to need a part
pays for it. A baseline's time leaves out making its texts. Times depend on the machine; the counts do not.

`nox -s power -- DATA --group NAME` measures one group alone, and prints its rows.

Results are kept in `.nox/power`, by fault and by the digest of each source's texts. Delete that folder after a
change to the gate, the reference or `prove`.
"""


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def _share(results: Sequence[Measurement], *sources: str) -> str:
    """Returns how many results these sources caught, and the percentage, rounded down so that 100% means all."""
    caught = sum(result.caught_by(*sources) for result in results)
    return f"{caught:,} ({caught * 1000 // len(results) / 10:g}%)" if results else "-"


def _groups(results: Sequence[Measurement]) -> dict[str, list[Measurement]]:
    groups = {str(group): [result for result in results if result.subject.group is group] for group in Group}
    return groups | {
        "**all machine-made**": [result for result in results if result.subject.group.machine_made]
    }


def _overall(results: Sequence[Measurement]) -> str:
    rows = []
    for name, members in _groups(results).items():
        faults = [result for result in members if not result.proved_equal]
        baselines = (_share(faults, baseline) for baseline in BASELINES)
        shares = (f"**{_share(faults, *GENERATED)}**", *baselines, _share(faults, *BASELINES))
        rows += [(name, len(members) - len(faults), f"{len(faults):,}", *shares)] if members else []
    return _table(["Group", "Proved equal", "Faults", "Generated phases", *BASELINES, "Any baseline"], rows)


def _by_source(faults: Sequence[Measurement]) -> Iterator[Sequence[object]]:
    groups = _groups(faults)
    for source in SOURCES:
        times = [seconds for result in faults if (seconds := result.seconds.get(source)) is not None]
        others = [other for other in (GENERATED if source in GENERATED else PHASES) if other != source]
        alone = sum(result.caught_by(source) and not result.caught_by(*others) for result in faults)
        timing = (f"{median(times):.2f} s", f"{max(times):.2f} s") if times else ("-", "-")
        yield (
            f"`{source}`" if source in PHASES else source,
            *(
                _share([r for r in groups[str(group)] if source in r.subject.sources], source)
                for group in _BY_PHASE
            ),
            alone,
            *timing,
        )


def _survivors(faults: Sequence[Measurement]) -> str:
    rows = [
        (
            result.subject.model,
            result.subject.group,
            result.subject.name,
            result.verdict or "not asked",
            ", ".join(filter(result.caught_by, SOURCES)) or "nothing",
        )
        for result in faults
        if not result.caught_by(*GENERATED)
    ]
    return _table(["Model", "Group", "Fault", "`prove` on the ids", "Caught by"], rows) if rows else "None.\n"


def _causes(checked: CheckSummary) -> str:
    counts = Counter(f"`{cause}`" if cause else "unnamed" for cause in checked.causes)
    return ", ".join(name + f" ({count})" * (count > 1) for name, count in counts.items()) or "none"


def _whole_checks(correct: Sequence[CheckSummary], sample: Sequence[CheckSummary]) -> Iterator[str]:
    yield "Correct subjects, in every phase. Any finding beyond the known differences would be a false alarm.\n"
    rows = [(one.model, one.subject, f"{one.cases:,}", _causes(one), one.exit_status) for one in correct]
    yield _table(["Model", "Subject", "Cases", "Findings", "Exit status"], rows)
    nameable = [one for one in sample if one.right_cause]
    yield (
        "A seeded sample of the caught faults, each as a function from text to ids, through `equivalence.check` in\n"
        f"one phase that was measured to catch it. {sum(one.exit_status == 1 for one in sample)} of {len(sample)} "
        f"failed the check. Of the {len(nameable)} that the catalogue can name, "
        f"{sum(one.right_cause in one.causes for one in nameable)} got the right cause,\n"
        f"{sum(set(one.causes) == {one.right_cause} for one in nameable)} of them with no other finding. "
        "The time includes the subject's, which is plain Python.\n"
    )
    yield _table(
        ["Model", "Fault", "Phase", "Findings", "CPU time"],
        [(one.model, one.subject, f"`{one.phase}`", _causes(one), f"{one.seconds:.0f} s") for one in sample],
    )


def shortfalls(
    results: Sequence[Measurement], correct: Sequence[CheckSummary], sample: Sequence[CheckSummary]
) -> list[str]:
    """Returns a sentence for each target that was missed."""
    faults = [result for result in results if not result.proved_equal]
    missed = Counter(result.subject.group for result in faults if not result.caught_by(*GENERATED))
    sizes = Counter(result.subject.group for result in faults)
    failed = {
        "A catalogue fault survived.": missed[Group.CATALOGUE] > 0,
        **{
            f"Over 1% of the machine-made mutants survived in the group `{group}`.": 100 * missed[group]
            > size
            for group, size in sizes.items()
            if group.machine_made
        },
        "A correct subject did not pass.": any(one.exit_status for one in correct),
        "A whole check did not fail a fault that was measured as caught.": any(
            one.exit_status != 1 for one in sample
        ),
    }
    return [sentence for sentence, happened in failed.items() if happened]


def excerpt(results: Sequence[Measurement]) -> str:
    """Returns the report's rows for these results, and those of them that were missed."""
    faults = [result for result in results if not result.proved_equal]
    return f"{_overall(results)}\nMissed by the generated phases:\n\n{_survivors(faults)}"


def markdown(
    results: Sequence[Measurement], correct: Sequence[CheckSummary], sample: Sequence[CheckSummary]
) -> str:
    """Returns the content of reports/power.md."""
    faults = [result for result in results if not result.proved_equal]
    in_full = [result for result in faults if result.subject.sources != BASELINES]
    verdict = "\n".join(shortfalls(results, correct, sample)) or "All are met."
    sections = [
        "# Power\n",
        "The generators were improved against these same faults, so expect a lower share on faults unlike them.\n",
        "How many faults `equivalence check` catches, beside the usual ways to test a tokenizer. Written by\n"
        "`nox -s power -- DATA`. The targets are every catalogue fault and 99% of each group of mutants, by the\n"
        f"generated phases alone, and no false alarm. {verdict}\n",
        _overall(results),
        "## By phase\n",
        f'The {len(in_full):,} faults that are measured phase by phase. "Alone" counts those that no other '
        "generated phase\ncatches; for `fixtures`, `properties` and the baselines, those that no other phase does,\n"
        "of the phases that were run.\n",
        _table(["Source", *_BY_PHASE, "Alone", "Median time", "Longest time"], _by_source(in_full)),
        "## Missed by the generated phases\n",
        _survivors(faults),
        "## Whole checks\n",
        *_whole_checks(correct, sample),
        _METHOD,
    ]
    return "\n".join(sections)
