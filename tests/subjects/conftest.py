from contextlib import ExitStack

import pytest

from equivalence.subjects import Identity, resolve
from tests.fakes import BYTES


@pytest.fixture
def loaded():
    """Opens a subject and loads a model into it."""
    with ExitStack() as stack:

        def open_session(spec, model=BYTES, **limits):
            session = stack.enter_context(resolve(spec, **limits).open())
            answer = session.load(model)
            assert isinstance(answer, Identity), answer
            return session

        yield open_session
