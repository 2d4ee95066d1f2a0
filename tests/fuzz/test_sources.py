import importlib
import pkgutil
from pathlib import Path

import pytest

import roadwatch
from fuzz import targets

PACKAGE = Path(roadwatch.__file__).parent


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(targets.__path__)])
def test_each_source_whose_coverage_is_measured_exists(name):
    patterns = importlib.import_module(f"fuzz.targets.{name}").SOURCES
    assert patterns and [pattern for pattern in patterns if not any(PACKAGE.glob(pattern))] == []
