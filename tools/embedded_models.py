"""Build fixtures/models/ from the recipes in embedded_models.toml. The same recipes give the same bytes."""

import json
import tomllib
from base64 import b64encode
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import msgspec

from equivalence import formats
from equivalence.files import SHIPPED, write_atomically
from equivalence.formats import tekken, tokenizer_json
from equivalence.formats.tokenizer_json.added_tokens import entry_ids
from equivalence.formats.tokenizer_json.merges import written_merges
from equivalence.inputs.fixtures.samples import sample_texts
from equivalence.inputs.spelling.toml_text import quoted
from equivalence.model import Bpe, ByList, ByRank, Model, Pattern, decoders
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.pattern import NAMED_PATTERNS
from equivalence.model.pre_tokenizers import ByteLevel, Split, SplitBytes, matches_of
from equivalence.reference import Reference
from equivalence.reference.normalize import normalize
from equivalence.train import train
from tools.character_maps import stored_map
from tools.embedded_algorithms import Vocabulary, model_object, normalizer_of, rows_of, sentencepiece_file

Json = dict[str, Any]

# Each spanning text is repeated this often in training, which is enough for it to become a token.
SPANNING_WEIGHT = 40
# A trained character-level model has an entry for this many characters; the rest fall back to bytes.
ALPHABET = 200

# Fields that tokenizers 0.23 requires and that recipes may leave out.
_STEP_DEFAULTS: dict[str, Json] = {
    "ByteLevel": {"add_prefix_space": False, "trim_offsets": True, "use_regex": False},
    "Split": {"behavior": "Isolated", "invert": False},
}
_ADDED_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)


class Wrapping(msgspec.Struct, forbid_unknown_fields=True):
    """A post-processor, with the added tokens that it puts around a text."""

    type: str
    before: list[str] = []
    after: list[str] = []


class ModelRecipe(msgspec.Struct, forbid_unknown_fields=True):
    """How to build one model.

    It is a tekken.json if it has `control_tokens`, a rank file if `pattern`, a .bpe file if `split_bytes`, a
    SentencePiece model if its `vocabulary` says so, and otherwise a tokenizer.json.
    """

    about: str
    pattern: str | None = None  # the name of one, or its source
    ranks_of: str | None = None  # an earlier model, whose rank file this one shares
    id_gap: int = 0  # unused ids between the ranks and the special tokens
    split_bytes: str | None = None
    size: int | None = None  # train this many entries; if absent, the next three keys give them
    characters: str = ""  # the entries that a character-level model starts from, besides those of `pairs`
    merges: list[tuple[str, str]] = []
    pairs: str = ""  # after `merges`, a merge for every ordered pair of these characters
    first_entries: list[str] = []  # entries with the lowest ids, spelled as in the file
    entries: list[str] = []  # entries with the highest ids, which no merge makes
    missing_bytes: list[int] = []  # bytes with no entry
    unmerged_bytes: list[int] = []  # bytes that training joins to nothing
    bpe: Json = {}  # the fields of tokenizer.json's `model`
    merges_as_pairs: bool = False  # even where strings are exact; tokenizers reads pairs from 0.20
    normalizers: list[Json] = []
    pre_tokenizers: list[Json] = []
    decoders: list[Json] = []
    special_tokens: list[str] = []
    added_tokens: list[Json] = []
    post_processor: Wrapping | None = None
    control_tokens: list[str] = []  # Tekken's special tokens
    vocabulary: Vocabulary | None = None  # for any algorithm but BPE by ranks or by a merge list


class SpanningTexts(msgspec.Struct, forbid_unknown_fields=True):
    """Texts that span likely piece boundaries. Trained models learn them uncut, so that a wrong cut changes the ids."""

    pairs: str
    texts: list[str]

    def all(self) -> list[str]:
        """Returns every ordered pair of the characters in `pairs`, and then `texts`."""
        return [left + right for left, right in product(self.pairs, repeat=2)] + self.texts


class Recipes(msgspec.Struct, forbid_unknown_fields=True):
    """The content of embedded_models.toml."""

    spanning: SpanningTexts
    character_maps: dict[str, dict[str, str]]
    models: dict[str, ModelRecipe]


def read_recipes() -> Recipes:
    """Reads embedded_models.toml."""
    return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), Recipes)


def build(name: str, recipes: Recipes, folder: Path) -> list[Path]:
    """Writes one model into `folder`, and returns its files."""
    recipe = recipes.models[name]
    if recipe.vocabulary:
        return [_build_other(name, recipe.vocabulary, recipes, folder)]
    if recipe.control_tokens:
        return [_build_tekken(name, recipes, folder)]
    if recipe.pattern:
        return _build_ranks(
            name, NAMED_PATTERNS.get(recipe.pattern, Pattern(recipe.pattern)), recipes, folder
        )
    if recipe.split_bytes:
        steps = (SplitBytes(recipe.split_bytes.encode()),)
        template = Model(name, Bpe({}, ByList(())), steps, decoders=(decoders.ByteLevel(),))
        path = folder / f"{name}.bpe"
        formats.save(replace(template, algorithm=_bpe(recipe, template, recipes.spanning)), path)
        return [path]
    bpe = _bpe(recipe, _template(name, recipe), recipes.spanning)
    path = folder / f"{name}.json"
    write_atomically(path, _json_lines(_document(recipe, _bpe_object(recipe, bpe))).encode() + b"\n")
    return [path]


def _build_ranks(name: str, pattern: Pattern, recipes: Recipes, folder: Path) -> list[Path]:
    recipe = recipes.models[name]
    ranks = folder / f"{recipe.ranks_of or name}.tiktoken"
    if not recipe.ranks_of:
        template = Model(name, Bpe({}, whole_piece_lookup=True), matches_of(pattern))
        bpe = replace(_bpe(recipe, template, recipes.spanning), order=ByRank())
        formats.save(replace(template, algorithm=bpe, decoders=(decoders.ByteLevel(),)), ranks)
    first_id = len(ranks.read_bytes().splitlines()) + recipe.id_gap
    lines = [f'ranks = "{ranks.name}"', f"pattern = '''{pattern.source}'''", "", "[special_tokens]"]
    lines += [f"{quoted(text)} = {number}" for number, text in enumerate(recipe.special_tokens, first_id)]
    path = folder / f"{name}.toml"
    write_atomically(path, "\n".join(lines).encode() + b"\n")
    return [path, ranks]


def _build_tekken(name: str, recipes: Recipes, folder: Path) -> Path:
    """Writes a tekken.json whose last rank lies beyond its cut-off."""
    recipe = recipes.models[name]
    template = Model(name, Bpe({}, whole_piece_lookup=True), matches_of(Pattern(str(recipe.pattern))))
    ranks, shift = _bpe(recipe, template, recipes.spanning).vocabulary, len(recipe.control_tokens)
    bpe = replace(template.as_bpe(), vocabulary={token: rank + shift for token, rank in ranks.items()})
    model = replace(template, algorithm=bpe, control_tokens=tuple(enumerate(recipe.control_tokens)))
    document = json.loads(tekken.write(model))
    document["config"]["default_vocab_size"] -= 1
    path = folder / f"{name}.json"
    write_atomically(path, _json_lines(document).encode() + b"\n")
    return path


def _build_other(name: str, vocabulary: Vocabulary, recipes: Recipes, folder: Path) -> Path:
    """Writes a model that has a `vocabulary`."""
    maps = recipes.character_maps
    steps = [
        step
        | {
            key: b64encode(stored_map(maps[step[key]])).decode()
            for key in step.keys() & {"precompiled_charsmap"}
        }
        for step in recipes.models[name].normalizers
    ]
    recipe = msgspec.structs.replace(recipes.models[name], normalizers=steps, bpe=vocabulary.fields)
    template, normalizer = _template(name, recipe), normalizer_of(vocabulary, maps)
    if vocabulary.sentencepiece is not None:
        words = Split(Pattern("\u2581+[^\u2581]*"))
        template = replace(template, normalizers=(normalizer,), pre_tokenizers=(words,))
    trained = _trained(template, recipe.size, recipes.spanning, {0}) if recipe.size else None
    pieces = [piece.encode() for piece in _sample_pieces(template)] if trained else []
    rows = rows_of(vocabulary, trained, pieces)
    if trained and normalize(template, "A") == "a":
        # The spanning texts are learned with their capitals, which no piece of this model can hold.
        rows = [row for row in rows if row[0] in vocabulary.entries or row[0] == row[0].lower()]
    if vocabulary.sentencepiece is None:
        path = folder / f"{name}.json"
        write_atomically(
            path, _json_lines(_document(recipe, model_object(vocabulary, rows))).encode() + b"\n"
        )
    else:
        path = folder / f"{name}.model"
        write_atomically(path, sentencepiece_file(vocabulary, rows, normalizer))
    return path


def _template(name: str, recipe: ModelRecipe) -> Model:
    """Returns a model with the recipe's normalizers, pre-tokenizers and merge mode, and no vocabulary yet."""
    bare = ModelRecipe("", normalizers=recipe.normalizers, pre_tokenizers=recipe.pre_tokenizers)
    model = tokenizer_json.read(json.dumps(_document(bare, {"vocab": {"a": 0}, "merges": []})).encode(), name)
    unknown = recipe.bpe.get("unk_token")
    bpe = Bpe(
        {},
        ByList(()),
        byte_level=model.byte_level,
        unknown_token=unknown and unknown.encode(),
        byte_fallback=recipe.bpe.get("byte_fallback", False),
        continuing_prefix=recipe.bpe.get("continuing_subword_prefix", "").encode(),
        end_of_word_suffix=recipe.bpe.get("end_of_word_suffix", "").encode(),
    )
    return replace(model, algorithm=bpe)


def _bpe(recipe: ModelRecipe, template: Model, spanning: SpanningTexts) -> Bpe:
    if recipe.size:
        bpe = _trained(template, recipe.size, spanning, {*recipe.unmerged_bytes, *recipe.missing_bytes})
    else:
        bpe = _listed(recipe, template.as_bpe())
    missing = {bytes([byte]) for byte in recipe.missing_bytes}
    entries = [entry for entry in bpe.vocabulary if entry not in missing]
    entries += [entry.encode() for entry in recipe.entries]
    return replace(bpe, vocabulary={entry: number for number, entry in enumerate(dict.fromkeys(entries))})


def _sample_pieces(template: Model) -> list[str]:
    reference = Reference(template)
    return [piece for text in sample_texts().values() for piece in reference.split(text)]


def _trained(template: Model, size: int, spanning: SpanningTexts, unmerged: set[int]) -> Bpe:
    """Trains on the sample texts, cut by the model's own pipeline, and on the uncut spanning texts."""
    pieces = _sample_pieces(template)
    space = " " if template.byte_level else "\u2581"
    pieces += [text.replace(" ", space) for text in spanning.all()] * SPANNING_WEIGHT
    pieces = [piece for piece in pieces if unmerged.isdisjoint(piece.encode())]
    uncut = Model(template.name, template.as_bpe(), (ByteLevel(),) if template.byte_level else ())
    return train(pieces, uncut, size, alphabet=ALPHABET).as_bpe()


def _listed(recipe: ModelRecipe, bpe: Bpe) -> Bpe:
    merges = [(left.encode(), right.encode()) for left, right in recipe.merges]
    merges += [(left.encode(), right.encode()) for left, right in product(recipe.pairs, repeat=2)]
    if bpe.byte_level:
        entries = [bytes([byte]) for byte in range(256)]
    else:
        affixes = list(product((b"", bpe.continuing_prefix), (b"", bpe.end_of_word_suffix)))
        characters = [character.encode() for character in recipe.characters + recipe.pairs]
        entries = [prefix + character + suffix for prefix, suffix in affixes for character in characters]
    entries += [left + right.removeprefix(bpe.continuing_prefix) for left, right in merges]
    entries += [b"<0x%02X>" % byte for byte in range(256) if bpe.byte_fallback]
    return replace(bpe, vocabulary=dict.fromkeys(entries, 0), order=ByList(tuple(merges)))


def _bpe_object(recipe: ModelRecipe, bpe: Bpe) -> Json:
    """Returns the `model` of a tokenizer.json."""
    spell = to_stand_ins if bpe.byte_level else bytes.decode
    entries = dict.fromkeys([*recipe.first_entries, *map(spell, bpe.vocabulary)])
    merges = [(spell(left), spell(right)) for left, right in bpe.listed_merges]
    return {
        "type": "BPE",
        **recipe.bpe,
        "vocab": {entry: number for number, entry in enumerate(entries)},
        "merges": [*map(list, merges)] if recipe.merges_as_pairs else written_merges(merges),
    }


def _document(recipe: ModelRecipe, model: Json) -> Json:
    """Returns the tokenizer.json that has this `model`.

    It is not written by `formats`, so that it has the shape of its family's real file.
    """
    ids = dict(entry_ids(model["vocab"]))
    specials: list[Json] = [{"content": content, "special": True} for content in recipe.special_tokens]
    added = [
        {"id": ids.setdefault(token["content"], len(ids)), **_ADDED_FLAGS, **token}
        for token in specials + recipe.added_tokens
    ]
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added,
        "normalizer": _sequence(recipe.normalizers, "normalizers"),
        "pre_tokenizer": _sequence(_with_defaults(recipe.pre_tokenizers), "pretokenizers"),
        "post_processor": recipe.post_processor and _post_processor(recipe.post_processor, ids),
        "decoder": _sequence(_with_defaults(recipe.decoders), "decoders"),
        "model": model,
    }


def _with_defaults(steps: list[Json]) -> list[Json]:
    return [{"type": step["type"], **_STEP_DEFAULTS.get(step["type"], {}), **step} for step in steps]


def _sequence(steps: list[Json], key: str) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def _post_processor(wrapping: Wrapping, ids: dict[str, int]) -> Json:
    if wrapping.type == "ByteLevel":
        return {"type": "ByteLevel", **_STEP_DEFAULTS["ByteLevel"]}
    if wrapping.type != "TemplateProcessing":
        (first,), (last,) = wrapping.before, wrapping.after
        offsets = {"trim_offsets": True, "add_prefix_space": False} if "Roberta" in wrapping.type else {}
        return {"type": wrapping.type, "sep": [last, ids[last]], "cls": [first, ids[first]], **offsets}

    def around(sequence: str) -> list[Json]:
        items = [("SpecialToken", token) for token in (*wrapping.before, *wrapping.after)]
        items.insert(len(wrapping.before), ("Sequence", sequence))
        return [{kind: {"id": item, "type_id": 0}} for kind, item in items]

    return {
        "type": wrapping.type,
        "single": around("A"),
        "pair": around("A") + around("B"),
        "special_tokens": {
            token: {"id": token, "ids": [ids[token]], "tokens": [token]}
            for token in (*wrapping.before, *wrapping.after)
        },
    }


def _json_lines(document: Json) -> str:
    """Returns JSON with a line for each top-level field, so that the vocabulary does not bury the pipeline."""
    lines = [f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


@click.command(help=__doc__)
def main() -> None:
    recipes, folder = read_recipes(), SHIPPED / "fixtures" / "models"
    built = {path for name in recipes.models for path in build(name, recipes, folder)}
    for stale in set(folder.iterdir()) - built:
        stale.unlink()
    click.echo(
        f"{len(recipes.models)} models, {sum(path.stat().st_size for path in built):,} bytes in {folder}"
    )


if __name__ == "__main__":
    main()
