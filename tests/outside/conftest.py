"""Tests on data that is not ours to ship. Run them with `nox -s outside -- FOLDER`."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, required=True, help="the folder of outside data")


@pytest.fixture(scope="session")
def data(request):
    return request.config.getoption("--data").resolve()
