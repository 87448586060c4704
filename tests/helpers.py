import subprocess
import sys
from contextlib import contextmanager, suppress

import polars as pl
import psutil
from hypothesis import strategies as st

import relatum

AWKWARD = ["NA", "null", "nan", "007", "7", "1e5", 'say "hi"', '"Heroes"', '5" disk', "a,b", "x;y", "#1", "Åsa", "日本"]


def frame(facts):
    return pl.DataFrame(list(facts), dict.fromkeys(("head", "relation", "tail"), pl.String), orient="row")


def facts_of(database, part=None):
    return set(database.graph(part).to_frame().rows())


def graph_of(facts):
    return relatum.Database.from_triples(frame(facts)).graph()


def lines(facts, separator="\t", end="\n"):
    return "".join(separator.join(fact) + end for fact in facts)


def fact_sets(entities=8, relations=3, least=1, most=40):
    entity, relation = (st.integers(0, n - 1).map(f"{p}{{}}".format) for p, n in (("e", entities), ("r", relations)))
    return st.sets(st.tuples(entity, relation, entity), min_size=least, max_size=most)


# A background job inherits "ignore Ctrl-C". `preexec_fn` could undo that, but may deadlock a process with threads.
_COMMAND = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from relatum.cli.main import main; main()"


@contextmanager
def started(*arguments, python=("-c", _COMMAND), **options):
    """Run the command in another process, which is killed at the end, with any that it started, whatever happens."""
    command = [sys.executable, *python, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.Error):
                for each in [*process.children(recursive=True), process]:
                    each.kill()


def described(database):
    """Give each entity's type, display name and attribute values."""
    values = [{} for _ in database.entity_types]
    for attribute in database.attributes:
        for holder, text in zip(attribute.holders, attribute.texts(), strict=True):
            values[holder].setdefault(attribute.column, []).append(text)
    types = database.types.ids.gather(database.entity_types)
    return dict(
        zip(database.distinct_names().ids, zip(types, database.entities.labels, values, strict=True), strict=True)
    )
