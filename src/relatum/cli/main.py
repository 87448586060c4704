"""The entry point: turns every expected failure into a message and an exit status."""

import gc
import io
import logging
import sys

from relatum.cli.commands import app
from relatum.runtime.errors import RelatumError, without_passwords
from relatum.runtime.progress import log, printable

_INTERRUPTED = 130  # typer's status for Ctrl-C


def main() -> None:
    # Importing torch makes a million lasting objects. Scanning them, then and at exit, is a third of a short command.
    gc.set_threshold(1_000_000)
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="relatum")
    except RelatumError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("Out of memory. Lower settings such as --dim, --batch, --hops or --k-max, or use a part of the data.", 1)
    except SystemError as error:  # what numba makes of a Ctrl-C that comes as a loop returns
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        _fail("Interrupted.", 1)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            _fail("Interrupted.", 1)
        raise
    finally:
        if "triton" not in sys.modules:  # which would report its frozen objects as leaks
            gc.freeze()


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _printable_lines(record.getMessage())


def _printable_lines(message: str) -> str:
    return "\n".join(map(printable, without_passwords(message).split("\n")))


def _fail(message: str, status: int) -> None:
    print(_printable_lines(message), file=sys.stderr)
    sys.exit(status)
