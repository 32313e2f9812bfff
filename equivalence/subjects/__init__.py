"""Implementations under test: the protocol, process supervision, and the built-in adapters."""

from equivalence.subjects.adapters.serve import digest
from equivalence.subjects.lifetime import stop_all
from equivalence.subjects.results import Failure, FailureKind, GaveUp, Identity, Unsupported
from equivalence.subjects.session import Session
from equivalence.subjects.spec import Subject, resolve

__all__ = [
    "Failure",
    "FailureKind",
    "GaveUp",
    "Identity",
    "Session",
    "Subject",
    "Unsupported",
    "digest",
    "resolve",
    "stop_all",
]
