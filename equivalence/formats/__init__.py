"""Files and names to models, and back. `registry` lists the formats; `offer` hands a model to a subject."""

from equivalence.formats.loading import inspect, load
from equivalence.formats.saving import save

__all__ = ["inspect", "load", "save"]
