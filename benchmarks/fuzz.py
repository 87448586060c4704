"""Fuzz the logic readers: `python -m benchmarks.fuzz -max_total_time=600`. Only an InputError may come of any file."""

import logging
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["relatum.formats.logic"]):
    import relatum.formats.sources

SEEDS = (
    b"parent(abe, 'Bart O''Neil'). % c\nage(abe, -3.5e1). pos(f(a, b)). neg(f(b, [a, c])).\ng(X) :- h(X), /* . */ i.\n",
    b"begin(model(1)).\npos.\nin(o1, o2).\nsize(o1, big).\nend(model(1)).\nbegin(model(2)).\nneg.\nend(model(2)).\n",
    b'Friends(Ann, "B\\u00e9") // c\n!Smokes(Ann)\n?Smokes(Bob)\nAge(Ann, 7)\n',
)


def read(content):
    path = folder / f"facts.{('pl', 'kb', 'db')[sum(content[:1]) % 3]}"
    path.write_bytes(content[1:])
    with suppress(relatum.InputError):
        relatum.read(path, target="f.holds" if sum(content[:1]) > 127 else None)


logging.disable()
with TemporaryDirectory() as scratch:
    folder = Path(scratch)
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(SEEDS):
        (corpus / str(number)).write_bytes(bytes([number]) + seed)
    atheris.Setup([*sys.argv, "-timeout=10", "-max_len=400", str(corpus)], read)
    atheris.Fuzz()
