"""Reads fixtures/engines/*.toml, and writes each case's model as the file that an engine loads."""

import base64
import hashlib
import json
import tomllib
from dataclasses import dataclass

from equivalence import formats
from equivalence.core.answer import Failure
from equivalence.errors import SubjectError
from equivalence.files import SHIPPED
from equivalence.inputs.spelling.toml_text import from_toml
from equivalence.model import Bpe, ByList, Model, Origin, Pattern
from equivalence.model.alphabet import to_stand_ins
from equivalence.model.pre_tokenizers import matches_of
from equivalence.reference import Reference
from equivalence.subjects import Unsupported

ENGINES = {"new": "tokenizers", "old": "tokenizers==0.23.3", "tiktoken": "tiktoken"}
OUTPUTS = ("ids", "pieces", "decoded", "length", "fails", "refuses")


@dataclass(frozen=True)
class EngineCase:
    table: dict
    engine: str

    @property
    def name(self):
        return self.table["name"]

    @property
    def text(self):
        return from_toml(self.table["text"])

    @property
    def stated(self):
        return self.table[self.engine]

    @property
    def outputs(self):
        """What the engine may give."""
        if "any_of" in self.stated:
            return [{"ids": ids} for ids in self.stated["any_of"]]
        return [{key: value for key, value in self.stated.items() if key in OUTPUTS}]

    def _probe(self):
        """Every byte, and every substring of a short text, so that each piece is one token."""
        text = self.text if len(self.text) < 100 else ""
        parts = [text[start:end].encode() for end in range(len(text) + 1) for start in range(end)]
        return list(dict.fromkeys([bytes([byte]) for byte in range(256)] + parts))

    def _document(self):
        if "tokenizer" in self.table:
            return {"version": "1.0", **json.loads(self.table["tokenizer"])}
        behavior = self.table.get("behavior", "Removed")
        split = {
            "type": "Split",
            "pattern": {"Regex": self.table["pattern"]},
            "behavior": behavior,
            "invert": True,
        }
        bytes_ = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
        vocabulary = {to_stand_ins(token): rank for rank, token in enumerate(self._probe())}
        return {
            "version": "1.0",
            "pre_tokenizer": {
                "type": "Sequence",
                "pretokenizers": [split | {"invert": behavior == "Removed"}, bytes_],
            },
            "decoder": bytes_,
            "model": {"type": "BPE", "vocab": vocabulary, "merges": [], "ignore_merges": True},
        }

    def load(self, folder):
        if self.engine != "tiktoken":
            path = folder / f"{self.name}.json"
            path.write_text(json.dumps(self._document()), encoding="utf-8")
            return formats.load(path)
        tokens = [token.encode() for token in self.table["ranks"]] if "ranks" in self.table else self._probe()
        path = folder / f"{self.name}.tiktoken"
        path.write_bytes(
            b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
        )
        return formats.load(
            path, pattern=self.table["pattern"], special_tokens=self.table.get("special_tokens")
        )

    def unread(self, folder):
        """A model that only carries to a subject what we refuse to load."""
        if self.engine == "tiktoken":
            ranks = Bpe({token: rank for rank, token in enumerate(self._probe())}, whole_piece_lookup=True)
            return Model(self.name, ranks, matches_of(Pattern(self.table["pattern"])))
        path = folder / f"{self.name}.json"
        origin = Origin(path, "tokenizer.json", hashlib.sha256(path.read_bytes()).hexdigest())
        return Model(self.name, Bpe({b"a": 0}, ByList(()), byte_level=False), origin=origin)

    def _described(self, output):
        if isinstance(output, Failure):
            return {"fails": True}
        if isinstance(output, str):
            return {"decoded": output}
        if len(self.text) >= 100:
            return {"length": len(output)}
        if "tokenizer" in self.table:
            return {"ids": output}
        probe = self._probe()
        return {"pieces": [probe[token_id].decode() for token_id in output]}

    def by_reference(self, model):
        reference = Reference(model)
        ids = reference.encode(self.text, special=True, wrap=True)
        return self._described(reference.decode(ids) if self.table.get("decode") else ids)

    def by_engine(self, session, model):
        try:
            if isinstance(session.load(model), Unsupported):
                return {"refuses": True}
        except SubjectError as error:
            # A release's refusals are known only for the files that we load. For the others it gives an error.
            if "we_refuse" in self.stated and " failed: " in str(error):
                return {"refuses": True}
            raise
        if self.table.get("decode"):
            return self._described(session.decode([Reference(model).encode(self.text, special=True)])[0])
        return self._described(session.encode([self.text], special=True, wrap=self.engine != "tiktoken")[0])


def engine_cases():
    files = sorted((SHIPPED / "fixtures" / "engines").glob("*.toml"))
    tables = [table for file in files for table in tomllib.loads(file.read_text(encoding="utf-8"))["case"]]
    return [EngineCase(table, engine) for table in tables for engine in ENGINES if engine in table]
