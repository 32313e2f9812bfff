"""Reads users' corpora: finds the files, decompresses them, and yields their documents."""

from equivalence.inputs.corpus.documents import (
    CHUNK_CHARACTERS,
    DEFAULT_FIELD,
    Document,
    corpus_files,
    file_kind,
    read_documents,
)

__all__ = ["CHUNK_CHARACTERS", "DEFAULT_FIELD", "Document", "corpus_files", "file_kind", "read_documents"]
