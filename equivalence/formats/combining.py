"""Applies a folder's side files to its main file, by editing that file as a tokenizer.json.

Editing the JSON keeps the user's spelling of everything else, so subjects can be given the result. A setting
is applied where transformers 4 or 5 applies it. tests/outside/test_transformers.py compares each rule.
"""

from dataclasses import asdict, replace
from typing import Any

import msgspec

from equivalence.formats.side_files import DeclaredToken, SideFiles
from equivalence.formats.source import Source, quoted
from equivalence.formats.tokenizer_classes import MODEL_TYPES, TokenizerClass
from equivalence.formats.tokenizer_json.added_tokens import FLAGS, assigned_ids
from equivalence.formats.tokenizer_json.algorithms import spelled
from equivalence.formats.tokenizer_json.json_object import JsonObject
from equivalence.formats.tokenizer_json.post_processors import write_post_processor
from equivalence.formats.tokenizer_json.reader import read_document
from equivalence.model import AddedToken, Model
from equivalence.model.alphabet import MARKER

_NOT_IMPLEMENTED = ("split_special_tokens", "fix_mistral_regex", "language", "task", "predict_timestamps")


class Combination:
    """The edits that the side files make to a main file.

    `source` is `model` as a tokenizer.json. It is empty for a model that has no such form, which then gets only
    the added tokens and the template, from `applied_to_model`. `lacks_template` says that the main file was of a
    format that holds neither of those, such as vocab.json.
    """

    def __init__(self, model: Model, source: Source, side: SideFiles, *, lacks_template: bool) -> None:
        self._model, self._source, self._side, self._lacks_template = model, source, side, lacks_template
        self._class = side.tokenizer_class or TokenizerClass()
        self._document = read_document(source)[0] if source.head else JsonObject(source, "", {})
        self._edits: dict[str, Any] = {}
        self._template = model.prefix_ids, model.suffix_ids
        self._tokens = {token.content: token for token in model.added_tokens}
        # A clause for each change, and a sentence for each declaration that has no effect.
        self.changes: list[str] = []
        self.notes: list[str] = []
        # The facts that some loaders use and the combined model does not hold, by name.
        self.hidden: dict[str, object] = {}

        self._add_tokens()
        if source.head:
            self._set_prefix_space()
        self._set_template()
        self.notes += [
            f"The setting {key} of tokenizer_config.json is not applied."
            for key in _NOT_IMPLEMENTED
            if side.settings.get(key)
        ]

    def content(self) -> bytes:
        """The combined tokenizer.json."""
        parts = msgspec.json.decode(self._source.body, type=dict[str, msgspec.Raw])
        return msgspec.json.encode(parts | self._edits)

    def applied_to_model(self) -> Model:
        """The model with the combined added tokens and template."""
        prefix, suffix = self._template
        return replace(
            self._model, added_tokens=tuple(self._tokens.values()), prefix_ids=prefix, suffix_ids=suffix
        )

    def _part(self, key: str) -> dict[str, Any]:
        return dict(self._document.get(key, dict, {}))

    def _add_tokens(self) -> None:
        """Adds the declared tokens: those with an id, in the order of the ids, and then any other special ones."""
        side, tokens = self._side, self._tokens
        own = dict(tokens)
        specials = [*side.named.values(), *side.unnamed]
        special_texts = {token.content for token in specials}
        numbered = dict(side.numbered)
        if not side.has_decoder:
            numbered = {i: token for i, token in numbered.items() if token.content not in own}
            if not self._lacks_template:
                # The main file's token takes the place of an older file's at its id.
                numbered |= {token.id: _as_declared(token) for token in own.values()}
        for token_id, token in sorted(numbered.items()):
            tokens[token.content] = _added(token, token_id, special=token.content in special_texts)
        for token in specials:
            if self._class.mask_strips and token is side.named.get("mask_token") and not token.flags:
                token = replace(token, flags={"lstrip": True})
            tokens.setdefault(token.content, _added(token, 0, special=True))
        tokens.pop("", None)

        new = [text for text in tokens if text not in own]
        edited = [text for text in own if replace(tokens[text], id=own[text].id) != own[text]]
        ids = {text: token.id for text, token in own.items()}
        if new:
            ids = assigned_ids(tokens, self._part("model").get("vocab") or spelled(self._model.vocabulary))
        tokens |= {text: replace(token, id=ids[text]) for text, token in tokens.items()}
        if new or edited:
            self._edits["added_tokens"] = [asdict(token) for token in tokens.values()]
        self.changes += [f"add {_some(new)}"] if new else []
        self.changes += [f"change the flags of {_some(edited)}"] if edited else []
        self._note_unused_declarations()

    def _note_unused_declarations(self) -> None:
        side, tokens = self._side, self._tokens
        # Slow tokenizers keep the declared ids, and transformers 5 may drop a token that is not listed.
        if moved := {
            token.content: token_id
            for token_id, token in side.numbered.items()
            if token.content in tokens and tokens[token.content].id != token_id
        }:
            text, token_id = next(iter(moved.items()))
            self.hidden["the ids that the side files declare"] = moved
            self.notes.append(
                f"transformers ignores the ids that side files declare, and gives {len(moved)} of their "
                f"tokens another: {quoted(text)} is {tokens[text].id}, not {token_id}."
            )
        if side.has_decoder:
            listed = {t.content for t in (*side.numbered.values(), *side.named.values(), *side.unnamed)}
            self.hidden["the tokens that added_tokens_decoder omits"] = sorted(tokens.keys() - listed)
        declared = [*side.superseded, *(token.content for token in side.numbered.values())]
        if lost := [text for text in declared if text and text not in tokens]:
            winner = "added_tokens_decoder" if side.has_decoder else "a token of tokenizer.json with that id"
            self.notes.append(f"added_tokens.json does not add {_some(lost)}: {winner} takes precedence.")

    def _set_prefix_space(self) -> None:
        wanted = self._side.settings.get("add_prefix_space")
        step = self._part("pre_tokenizer")
        if step.get("type") == "ByteLevel":
            if wanted is None and self._class.pattern:
                wanted = False  # These classes impose their default.
            if wanted is not None and wanted != bool(step.get("add_prefix_space")):
                self._edits["pre_tokenizer"] = step | {"add_prefix_space": wanted}
                self._changed_prefix_space(wanted)
        elif self._class.marks_spaces and not self._model.byte_level:
            if wanted is not None:
                self._set_space_marker(step, wanted)
        elif wanted and self._model.byte_level:
            self.notes.append(
                "add_prefix_space in tokenizer_config.json is not applied, because the pre-tokenizer is "
                "more than one ByteLevel step."
            )

    def _set_space_marker(self, step: dict[str, Any], wanted: bool) -> None:
        """Switches a Llama file's leading marker on or off, in its Metaspace step or its Prepend normalizer."""
        normalizer, decoder = self._part("normalizer"), self._part("decoder")
        normalizers = normalizer.get("normalizers", [])
        is_metaspace = step.get("type") == "Metaspace"
        prepends = any(each["type"] == "Prepend" for each in normalizers)
        if wanted == (prepends or (is_metaspace and step.get("prepend_scheme") != "never")):
            return
        if is_metaspace:
            scheme = "always" if self._side.settings.get("legacy") else "first"
            step.pop("add_prefix_space", None)
            self._edits["pre_tokenizer"] = step | {"prepend_scheme": scheme if wanted else "never"}
        if prepends:
            kept = [each for each in normalizers if each["type"] != "Prepend"]
            self._edits["normalizer"] = normalizer | {"normalizers": kept}
        elif not is_metaspace:
            prepend = {"type": "Prepend", "prepend": MARKER}
            steps = [prepend, normalizer] if normalizer else [prepend]
            self._edits["normalizer"] = {"type": "Sequence", "normalizers": steps}
        if "decoders" in decoder:
            kept = [each for each in decoder["decoders"] if each["type"] != "Strip"]
            strip = {"type": "Strip", "content": " ", "start": 1, "stop": 0}
            self._edits["decoder"] = decoder | {"decoders": [*kept, strip] if wanted else kept}
        self._changed_prefix_space(wanted)

    def _changed_prefix_space(self, wanted: bool) -> None:
        self.changes.append(f"switch the prefix space {'on' if wanted else 'off'}")
        # For any other class, and for some other model types, transformers 5 keeps the file's.
        usual_type = self._side.model_config.get("model_type") in (None, *MODEL_TYPES)
        if not (usual_type and (self._class.pattern or self._class.marks_spaces)):
            self.hidden["the main file's own prefix space"] = "off" if wanted else "on"

    def _set_template(self) -> None:
        own = self._model.prefix_ids, self._model.suffix_ids
        prefix = self._end("bos", own[0], self._class.prefix)
        suffix = self._end("eos", own[1], self._class.suffix)
        if (prefix, suffix) == own:
            return
        self._template = prefix, suffix
        self._edits["post_processor"] = write_post_processor(self.applied_to_model())
        self.changes.append(f"put the ids {list(prefix)} before a text and {list(suffix)} after it")
        if not self._lacks_template:
            self.hidden["the main file's own template"] = own
            self.notes.append("transformers 5 ignores add_bos_token and add_eos_token beside tokenizer.json.")

    def _end(self, end: str, own: tuple[int, ...], of_class: tuple[str, ...]) -> tuple[int, ...]:
        """The ids at one end of a text. `end` is "bos" or "eos"."""
        side = self._side
        if self._lacks_template and of_class:
            return tuple(map(self._id_of, of_class))
        switch, name = f"add_{end}_token", f"{end}_token"
        wanted = side.settings.get(switch)
        if wanted is None and self._lacks_template:
            wanted = self._class.defaults.get(switch)
        if wanted is None:
            return own
        if self._lacks_template or self._class.overrides_template or not side.names_a_class:
            return (self._id_of(name),) if wanted else ()
        if name in side.named and wanted != (self._id_of(name) in own) and not of_class:
            self.notes.append(
                f"{switch} in tokenizer_config.json contradicts the template of tokenizer.json. The "
                "template is used, as it is in transformers for this class."
            )
        return own

    def _id_of(self, name: str) -> int:
        """The id of a token, given its text or the name of its setting, such as "bos_token"."""
        text = self._side.named[name].content if name in self._side.named else name
        if text not in self._tokens:
            raise self._source.error(
                f"its side files put {name} around each text, and define no such token. Add it to "
                "tokenizer_config.json, or give the path of this file to read it alone"
            )
        return self._tokens[text].id


def _as_declared(token: AddedToken) -> DeclaredToken:
    return DeclaredToken(token.content, {flag: getattr(token, flag) for flag in FLAGS})


def _added(token: DeclaredToken, token_id: int, *, special: bool) -> AddedToken:
    """The added token for a declaration. By default, it is `normalized` only if it is not special."""
    special = special or token.flags.get("special", False)
    return AddedToken(
        token.content, token_id, **{"normalized": not special, **token.flags, "special": special}
    )


def _some(texts: list[str]) -> str:
    if len(texts) == 1:
        return f"the token {quoted(texts[0])}"
    return f"{len(texts):,} tokens ({', '.join(map(quoted, texts[:3]))}{', ...' * (len(texts) > 3)})"
