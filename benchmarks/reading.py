"""Reading large graphs, beside the bare parsers."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pyoxigraph

import relatum
from benchmarks.common import RELATUM, heading, process, row, seconds

TYPES = "gene/protein drug effect/phenotype disease biological_process molecular_function exposure pathway anatomy"
WORDS = ["regulation", "acid", "syndrome", "protein", "kinase", "binding", "β-chain", "type 2, familial"]


def edges(nodes, count, seed=0):
    """Give rows in PrimeKG's layout: each edge both ways, with a few hubs, quoted commas and Greek letters."""
    random, index = np.random.default_rng(seed), pl.int_range(nodes, eager=True)
    kinds = np.sort(random.integers(9, size=nodes))
    first, second = (pl.Series(WORDS).gather(random.choice(8, nodes, p=[0.15] * 6 + [0.01, 0.09])) for _ in "12")
    types = pl.Series(TYPES.split()).gather(kinds)
    names = first + " " + second + " " + (index % 50_000).cast(pl.String)
    table = pl.DataFrame(
        {"index": index, "id": index % 30_000, "type": types, "name": names, "source": types.str.head(4)}
    )
    x, y = (random.permutation(nodes)[(random.random(count // 2) ** 2 * nodes).astype(int)] for _ in "xy")
    x, y = np.r_[x, y], np.r_[y, x]
    relations = pl.Series([f"relation_kind_{r}" for r in range(30)]).gather((kinds[x] + 1) * (kinds[y] + 1) % 30)
    rows = pl.DataFrame({"relation": relations, "display_relation": relations.str.slice(9)})
    return rows.hstack(table[x].rename("x_{}".format)).hstack(table[y].rename("y_{}".format))


def write_rdf(rows, path):
    """Every node also has a type, a label and a number."""
    x, y, name = (pl.col(column).cast(pl.String) for column in ("x_index", "y_index", "x_name"))
    nodes, base, w3 = rows.unique("x_index"), "<http://example.org/", "<http://www.w3.org/"
    subject = base + "node/" + x + "> "
    pl.concat([
        rows.select(line=subject + base + pl.col("relation") + "> " + base + "node/" + y + "> ."),
        nodes.select(line=subject + f"{w3}1999/02/22-rdf-syntax-ns#type> {base}" + pl.col("x_type") + "> ."),
        nodes.select(line=subject + f'{w3}2000/01/rdf-schema#label> "' + name + '"@en .'),
        nodes.select(line=subject + f'{base}mass> "' + x + f'"^^{w3}2001/XMLSchema#integer> .'),
    ]).write_csv(path, include_header=False, quote_style="never")  # fmt: skip


def parse(path):
    for _ in pyoxigraph.parse(path=path):
        pass


def compare(title, path, bare):
    pairs = [(seconds(bare), seconds(lambda: relatum.read(path))) for _ in range(3)]
    theirs, ours = np.median(pairs, axis=0)
    command, peak, _ = process(*RELATUM, "inspect", path, "--json")
    size = f"{path.stat().st_size >> 20:,}"
    row(title, size, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.1f}", f"{command:.1f}", f"{peak:,.0f}")


def run(arguments):
    heading("file", "MiB", "bare parser, s", "relatum.read, s", "ratio", "`inspect`, s", "its peak MiB")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for count in (810_000, 8_100_000):
            edges(129_375 * count // 8_100_000, count).write_csv(path := folder / "kg.csv")
            compare(f"PrimeKG's layout, {count:,} edges", path, partial(pl.read_csv, path))
        write_rdf(edges(100_000, 1_700_000), folder / "graph.nt")
        prefixes = {"": "http://example.org/", "n": "http://example.org/node/"}
        for suffix in ("nt", "ttl", "rdf"):
            if not (path := folder / f"graph.{suffix}").exists():
                pyoxigraph.serialize(pyoxigraph.parse(path=folder / "graph.nt"), path, prefixes=prefixes)
            compare(f"2 million statements, .{suffix}", path, partial(parse, path))
