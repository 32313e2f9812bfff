"""Reads a folder or a repository as one model: its main file, with what its side files declare."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec

from equivalence.errors import EquivalenceError, ModelError
from equivalence.files import file_sha256
from equivalence.formats import tokenizer_json, vocab_merges, vocab_txt
from equivalence.formats.combining import Combination
from equivalence.formats.loader_settings import UNREAD, loader_settings
from equivalence.formats.named_patterns import resolve_pattern
from equivalence.formats.registry import format_named
from equivalence.formats.sentencepiece import folder as sentencepiece_folder
from equivalence.formats.sentencepiece.folder import FILE_NAMES as SENTENCEPIECE_NAMES
from equivalence.formats.side_files import DeclaredToken, SideFiles, read_side_files
from equivalence.formats.source import Source, Supplement
from equivalence.formats.tokenizer_classes import BERT
from equivalence.formats.tokenizer_json.algorithms import kind_of
from equivalence.formats.tokenizer_json.merges import merges_in
from equivalence.formats.tokenizer_json.reader import read_document, read_source
from equivalence.model import Dialect, Model, WordPiece
from equivalence.model.normalizers import NormalForm, Normalize
from equivalence.model.pattern import GPT2
from equivalence.model.pre_tokenizers import ByteLevel, matches_of

# The first of these that a folder has is its main file.
_MAIN_FILES = (
    "tokenizer.json",
    "vocab.json",
    "encoder.json",
    "tekken.json",
    *SENTENCEPIECE_NAMES,
    "vocab.txt",
)
# Files that some loader reads in place of the main one.
_OTHER_MODELS = ("tokenizer.model", "tekken.json")
OTHER_FILE_NOTE = "may hold another tokenizer"


@dataclass(frozen=True)
class Folder:
    """A folder on disk or a repository on the Hub, whose files are looked up by name."""

    # The path, or the `hf:` name.
    name: str
    # Gives the local path of the file with that name, or None if the folder has no such file.
    find: Callable[[str], Path | None]
    # The model files other than JSON that a folder on disk holds. Empty for a repository, which is not listed.
    listed: tuple[Path, ...] = ()

    @classmethod
    def on_disk(cls, path: Path) -> "Folder":
        """The folder at `path`. File names match in any case; if two match, the lower-case one is taken."""
        files = {file.name.lower(): file for file in sorted(path.iterdir())}
        models = [f for name, f in files.items() if format_named(f) or name.endswith(".model")]
        listed = tuple(file for file in models if file.suffix.lower() != ".json" and file.is_file())
        return cls(str(path), lambda name: files.get(name.lower()), listed)

    def open(self, name: str) -> Source | None:
        """The file with that name, or None if there is none."""
        path = self.find(name)
        return Source.open(path, self.name_of(path)) if path else None

    def name_of(self, file: Path) -> str:
        """What to call one of the folder's files in a message."""
        return f"{self.name} ({file.name})" if self.name.startswith("hf:") else str(file)


def read_folder(folder: Folder, given: Supplement, read: Callable[[Path, Supplement], Model]) -> Model:
    """The model that a folder's files declare together. `read` loads a single file."""
    main = _main_file(folder)
    side = read_side_files(folder.open)
    model = _read_main(main, side, given, read)
    if model.origin.format == "vocab.txt":
        model, side = _as_bert(model, folder.name_of(main), side)
    others = dict(_other_files(folder, main, model, side))
    notes = [
        f"{name} {OTHER_FILE_NOTE} than {main.name}, and is not part of this model."
        for name, digest in others.items()
        if digest != UNREAD
    ]
    hidden: dict[str, object] = {}
    tokens = (*side.numbered.items(), *side.named.items(), *enumerate(side.unnamed))
    if tokens or side.settings or side.tokenizer_class:
        if model.origin.format in ("tokenizer.json", "vocab.json", "vocab.txt"):
            model, hidden = _combined(model, folder.name_of(main), side)
        elif model.origin.format == "sentencepiece":
            model, hidden = sentencepiece_folder.combined(model, folder.name_of(main), side)
        else:
            hidden["the tokens of the side files"] = [(key, asdict(token)) for key, token in tokens]
            notes.append(f"The side files are not applied to a {model.origin.format} file.")
    settings = loader_settings(side, hidden) | others
    origin = replace(
        model.origin,
        folder=folder.name,
        loader_settings=tuple(settings.items()),
        notes=(*model.origin.notes, *notes),
    )
    return replace(model, origin=origin)


def _main_file(folder: Folder) -> Path:
    for name in _MAIN_FILES:
        if main := folder.find(name):
            if merges := dict(vocab_merges.PAIRS).get(name):  # A repository's merges must be downloaded too.
                folder.find(merges)
            return main
    others = [path for path in folder.listed if format_named(path)]
    if len(others) == 1:
        return others[0]
    if folder.name.startswith("hf:"):
        raise ModelError(
            f"Cannot get {folder.name}: there is no tokenizer.json, vocab.json, tekken.json, SentencePiece model or "
            "vocab.txt at that place. For another file or a subfolder, write hf:ORG/NAME/PATH."
        )
    holds = ", ".join(path.name for path in others) or "no tokenizer.json or other model file"
    raise ModelError(f"The folder {folder.name} holds {holds}. Give the path of one model file.")


def _read_main(
    main: Path, side: SideFiles, given: Supplement, read: Callable[[Path, Supplement], Model]
) -> Model:
    """Reads the main file. Unless a pattern is given, a vocab.json gets the pattern and normalizer of its class."""
    known = side.tokenizer_class
    if main.name.lower() != "vocab.json" or given.pattern or not (known and known.pattern):
        return read(main, given)
    pattern = resolve_pattern(known.pattern, Dialect.TIKTOKEN)
    model = read(main, replace(given, pattern=pattern))
    if model.origin.format != "vocab.json":
        return read(main, given)
    return replace(
        model,
        pre_tokenizers=(ByteLevel(use_regex=True),) if pattern == GPT2 else model.pre_tokenizers,
        normalizers=(Normalize(NormalForm.NFC),) if known.nfc else (),
    )


def _as_bert(model: Model, name: str, side: SideFiles) -> tuple[Model, SideFiles]:
    """The model of a vocab.txt with the folder's settings, and the side files with BERT's class if they name none."""
    if not side.names_a_class:
        defaults = {key: DeclaredToken(text, {}) for key, text in BERT.tokens.items()}
        side = replace(side, tokenizer_class=BERT, named=defaults | dict(side.named))
    if not (side.tokenizer_class and side.tokenizer_class.reads_vocab_txt):
        raise ModelError(
            f"{name}: the folder's tokenizer class is not one that is known to read this file as BERT does. "
            "Give a tokenizer.json, or the path of this file to read it with BERT's defaults."
        )
    unknown = side.named["unk_token"].content if "unk_token" in side.named else ""
    return vocab_txt.with_settings(model, side.settings, unknown), side


def _combined(model: Model, name: str, side: SideFiles) -> tuple[Model, dict[str, object]]:
    """The model with its side files applied, and the facts that a loader uses but the model does not hold."""
    origin = model.origin
    lacks_template = origin.format != "tokenizer.json"
    if lacks_template or origin.path is None:
        # Only in this form can GPT-2's split take a prefix space.
        gpt2 = model.pre_tokenizers == matches_of(GPT2)
        steps = (ByteLevel(use_regex=True),) if gpt2 else model.pre_tokenizers
        source = Source(name, tokenizer_json.write(replace(model, pre_tokenizers=steps)))
    else:
        source = Source.open(origin.path, name)
    combination = Combination(model, source, side, lacks_template=lacks_template)
    notes = [*origin.notes, *combination.notes]
    if combination.changes:
        content = combination.content()
        # Reading the main file has reported its defects already.
        model = replace(read_source(Source(name, content, defects=[])), name=model.name)
        notes = [f"The side files {'; '.join(combination.changes)}.", *notes, *model.origin.notes]
        origin = replace(origin, sha256=hashlib.sha256(content).hexdigest(), combined=content)
        origin = origin if lacks_template else replace(origin, refusals=model.origin.refusals)
    return replace(model, origin=replace(origin, notes=tuple(dict.fromkeys(notes)))), combination.hidden


def _other_files(folder: Folder, main: Path, model: Model, side: SideFiles) -> Iterator[tuple[str, str]]:
    """The name and digest of each other file that a loader may build its tokenizer from."""
    own = vocab_merges.paths_of(main) or (main,)
    names = [*_OTHER_MODELS, *(path.name.lower() for path in folder.listed if path not in own)]
    if isinstance(model.algorithm, WordPiece):
        names = [name for name in names if name != "vocab.txt"]
        names += ["vocab.txt"] if _vocab_txt_differs(folder, model) else []
    elif not model.byte_level:
        names += SENTENCEPIECE_NAMES
    # `auto_map` names the repository's own code, as MODULE.CLASS.
    code = re.findall(r"'(\w+)\.\w+'", str(side.settings.get("auto_map")))
    names = [name for name in names if name != "merges.txt"] + [f"{module}.py" for module in code]
    if main.name.lower() == "tokenizer.json" and not _pair_agrees(folder, model):
        names += vocab_merges.PAIRS[0]
    for name in dict.fromkeys(names):
        try:
            if (path := folder.find(name)) and path != main:
                yield name, f"SHA-256 {_sha256(path)}"
        except EquivalenceError:  # The model does not need this file; only `prove` does.
            yield name, UNREAD


def _sha256(path: Path) -> str:
    """The hash of a file, or of the part that holds the tokenizer if its format has such a part."""
    known = format_named(path)
    if known and known.tokenizer_part:
        return hashlib.sha256(known.tokenizer_part(Source.open(path, str(path)))).hexdigest()
    return file_sha256(path)


def _vocab_txt_differs(folder: Folder, model: Model) -> bool:
    """Whether the folder has a vocab.txt, which slow tokenizers read, with other entries than the model's."""
    try:
        source = folder.open("vocab.txt")
        return source is not None and vocab_txt.read(source).vocabulary != model.vocabulary
    except ModelError:
        return True


def _pair_agrees(folder: Folder, model: Model) -> bool:
    """Whether vocab.json and merges.txt, which slow tokenizers read, hold what tokenizer.json holds."""
    try:
        vocab = folder.open("vocab.json")
        merges = vocab and folder.open("merges.txt")
        main = merges and folder.open("tokenizer.json")
        if not (vocab and merges and main):
            return True
        bpe = read_document(main)[0].child("model")
        if kind_of(bpe) != "BPE":
            return False
        added = {token.content: token.id for token in model.added_tokens}
        same_entries = added | msgspec.convert(vocab.json(), dict) == added | bpe.fields["vocab"]
        return same_entries and [merge[1:] for merge in vocab_merges.merges_in(merges)] == [
            merge[1:] for merge in merges_in(bpe)
        ]
    except (ModelError, msgspec.ValidationError):
        return False
