"""Implementations under test: the protocol, process supervision, and the built-in adapters."""

from equivalence.subjects.adapters.serve import digest
from equivalence.subjects.defaults import default_subjects
from equivalence.subjects.lifetime import ProcessGroup, current_group, process_group
from equivalence.subjects.results import (
    FEATURES,
    FailedInput,
    GaveUp,
    Identity,
    Unsupported,
)
from equivalence.subjects.session import Session
from equivalence.subjects.spec import Subject, resolve

__all__ = [
    "FEATURES",
    "FailedInput",
    "GaveUp",
    "Identity",
    "ProcessGroup",
    "Session",
    "Subject",
    "Unsupported",
    "current_group",
    "default_subjects",
    "digest",
    "process_group",
    "resolve",
]
