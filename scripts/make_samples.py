"""Write the small files that the guides in docs/guides use: `python scripts/make_samples.py FOLDER`.

The geography is `example:world`, from GeoNames under CC BY 4.0. Everything else is made up.
"""

import datetime as dt
import gzip
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import polars as pl
import xlsxwriter

import relatum


def write_samples(folder):
    folder.mkdir(exist_ok=True)
    for write in (biomedical, turtle, workbook, prolog):
        write(folder, np.random.default_rng(0))


def biomedical(folder, random):
    """In Hetionet's layout. A compound tends to treat the diseases of the genes that it binds."""
    sizes = {"Compound": 150, "Gene": 100, "Disease": 40}
    nodes = [(f"{kind}::{n}", f"{kind.lower()} {n}", kind) for kind, size in sizes.items() for n in range(size)]
    causes = {gene: random.choice(40, 2, replace=False) for gene in range(100)}
    edges = [(f"Disease::{d}", "DaG", f"Gene::{gene}") for gene, diseases in causes.items() for d in diseases]
    for compound in range(150):
        for gene in random.choice(100, 3, replace=False):
            edges.append((f"Compound::{compound}", "CbG", f"Gene::{gene}"))
            edges += [(f"Compound::{compound}", "CtD", f"Disease::{d}") for d in causes[gene] if random.random() < 0.7]
    (folder / "hetnet").mkdir(exist_ok=True)
    (folder / "hetnet/hetnet-nodes.tsv").write_text(tsv([("id", "name", "kind"), *nodes]))
    packed = gzip.compress(tsv([("source", "metaedge", "target"), *edges]).encode())
    (folder / "hetnet/hetnet-edges.sif.gz").write_bytes(packed)
    (folder / "in-house.csv").write_text("source,relation,target\nCompound::X1,CbG,Gene::7\nCompound::X1,CbG,Gene::8\n")


def turtle(folder, random):
    facts = relatum.read("example:world").graph().to_frame()
    facts = facts.filter(pl.col("relation").is_in(["borders", "in_continent", "speaks", "uses_currency"]))
    types = {"borders": "Country", "in_continent": "Continent", "speaks": "Language", "uses_currency": "Currency"}
    lines = ["@base <http://example.org/> .", "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> ."]
    kinds = dict.fromkeys(facts["head"], "Country") | {tail: types[relation] for _, relation, tail in facts.rows()}
    lines += [f'<{quote(name)}> a <{kind}> ; rdfs:label "{name}"@en .' for name, kind in kinds.items()]
    lines += [f"<{quote(h)}> <{r}> <{quote(t)}> ." for h, r, t in facts.rows() if random.random() > 0.03]
    (folder / "world.ttl").write_text("\n".join(lines), "utf-8")
    (folder / "rejected.txt").write_text("speaks(X, Y) <= uses_currency(X, A), uses_currency(B, A), speaks(B, Y)\n")


def workbook(folder, random):
    """Customers who complained before their review tend to leave. next-month.xlsx has new ones, unlabelled."""
    for name, ids in (("shop.xlsx", range(300)), ("next-month.xlsx", range(300, 320))):
        customers, tickets = [], []
        for number in ids:
            review, complaints = dt.date(2025, 1, 1) + dt.timedelta(number), random.poisson(1)
            left = "yes" if (complaints > 1) != (random.random() < 0.05) else "no"
            customers.append(
                [f"C{number:03}", random.choice(["basic", "plus"]), review, left if number < 300 else None]
            )
            for topic in ["complaint"] * complaints + ["question"] * random.poisson(2):
                tickets.append([f"C{number:03}", review - dt.timedelta(int(random.integers(1, 90))), topic])
        with xlsxwriter.Workbook(folder / name, {"default_date_format": "yyyy-mm-dd"}) as book:
            for title, rows in (
                (
                    "customer",
                    [["Customers at their yearly review"], [], ["id", "plan", "reviewed", "left"], *customers],
                ),
                ("ticket", [["customer_id", "opened", "topic"], *tickets]),
            ):
                sheet = book.add_worksheet(title)
                for line, cells in enumerate(rows):
                    sheet.write_row(line, 0, cells)


def prolog(folder, random):
    """In ACE's layout. A machine is sent back if a part that cannot be replaced is worn."""
    lines = ["replaceable(gear).", "replaceable(chain).", "fixed(engine).", "fixed(control_unit)."]
    for number in range(60):
        worn = [part for part in ("gear", "chain", "engine", "control_unit") if random.random() < 0.3]
        verdict = "ok" if not worn else "fix" if set(worn) <= {"gear", "chain"} else "sendback"
        facts = [f"begin(model(m{number}))", f"class({verdict})", *(f"worn({part})" for part in worn)]
        lines += [f"{fact}." for fact in (*facts, f"end(model(m{number}))")]
    (folder / "machines.kb").write_text("\n".join(lines))


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]))
