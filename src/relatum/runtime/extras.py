"""Libraries that only some formats need."""

from importlib import import_module
from typing import Any

from relatum.runtime.errors import InputError


def imported(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{purpose} needs the package {module}. In relatum's folder, run: pip install '.[{extra}]'"
        ) from None
