"""The errors that users see. Each message gives the place, the cause and a remedy."""

import re
from collections.abc import Iterable

_PASSWORD = re.compile(r"(?i)(\b[a-z][\w+]+:/{1,2}[^\s:/@]*:)\S*(?=@)|(\b\w*password=)[^&\s'\"]*")


class RelatumError(Exception):
    """Something failed that the user should hear about without a traceback."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class InputError(RelatumError, ValueError):
    """A file, name or option that the user gave cannot be used."""

    exit_status = 2


def without_passwords(text: str) -> str:
    """A database's URL may be typed where a file or a name belongs, and would then be echoed."""
    return _PASSWORD.sub(r"\1\2***", text)


def quoted(text: str, limit: int = 120) -> str:
    """Show users' text in a message: quoted, with control characters escaped, and cut short."""
    text = without_passwords(text)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listed(texts: Iterable[str], limit: int = 12) -> str:
    shown = [quoted(text) for text in texts]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")


def choose(option: str, value: str, allowed: Iterable[str]) -> str:
    """Return the allowed spelling of `value`, whatever its letter case."""
    spellings = {name.casefold(): name for name in allowed}
    if str(value).casefold() not in spellings:
        raise InputError(f"{option} must be one of {', '.join(spellings.values())}; got {quoted(str(value))}.")
    return spellings[value.casefold()]


def check_range(
    option: str, value: float | None, low: float, high: float, *, whole: bool = True, optional: bool = False
) -> None:
    if value is None and optional:
        return
    if value is None or not (hasattr(value, "__index__" if whole else "__float__") and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{option} must be {kind} from {low:,} to {high:,}; got {value!r}.")


def check_seed(seed: int) -> None:
    check_range("--seed", seed, 0, 2**63 - 1)
