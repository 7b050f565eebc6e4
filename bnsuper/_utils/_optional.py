"""Packages that only some features need."""

from importlib import import_module
from typing import Any


def import_optional(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}. Install it with: pip install {package}") from error
