"""Loads and saves models. `registry` lists the file formats, and `offer` describes a model to a subject."""

from equivalence.formats.loading import inspect, load
from equivalence.formats.saving import save

__all__ = ["inspect", "load", "save"]
