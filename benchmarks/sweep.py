"""Every command as a whole process, and its Python twin in this one, on generated data that nothing was tuned to."""

import logging
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import relatum
from benchmarks.common import RELATUM, heading, process, row, seconds
from benchmarks.generated import generated
from benchmarks.shops import shop

SIZES = 5_000, 50_000, 500_000  # facts, among a ninth as many entities; or orders, of a tenth as many customers
QUERIES = 1_000
CUSTOMER = "c0000001"


def run(arguments):
    logging.getLogger("relatum").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        folders = [written(Path(scratch, str(size)), size) for size in SIZES]
        jobs = [{**fact_jobs(folder), **label_jobs(folder)} for folder in folders]
        jobs[0] |= {
            "demo": (["demo"], None),
            "capacity --model ComplEx": (
                ["capacity", "--model", "ComplEx"],
                partial(relatum.capacity, "ComplEx", quiet=True),
            ),
        }
        wanted = [name for name in jobs[0] if not arguments.jobs or name.startswith(tuple(arguments.jobs))]
        os.environ["NUMBA_CACHE_DIR"] = str(Path(scratch, "compiled"))  # empty, as on a new machine
        cold = {name: process(*RELATUM, *jobs[0][name][0], "-q")[0] for name in wanted}
        heading("", "Small, cold", *(f"{size:,}" for size in SIZES), "Growth")
        for name in wanted:
            if twin := jobs[0][name][1]:
                twin()
            found = [
                (*process(*RELATUM, *each[name][0], "-q")[:2], each[name][1] and seconds(each[name][1]))
                for each in jobs
                if name in each
            ]
            cells = [f"{whole:.1f} ({peak:,.0f})" + (f" / {own:.2f}" if own else "") for whole, peak, own in found]
            growth = [f"{found[2][2] / found[1][2]:.0f}"] if len(found) == 3 else [""] * 3
            row(name, f"{cold[name]:.1f}", *cells, *growth)


def written(folder, size):
    (folder / "shop").mkdir(parents=True)
    facts = generated(size // 9, size)
    facts.write_csv(folder / "graph.tsv", separator="\t")
    train = relatum.split(facts, folder / "split", valid=min(0.1, 5_000 / size), test=min(0.1, QUERIES / size)).graph(
        "train"
    )
    asked = train.to_frame().sample(QUERIES, seed=0)
    asked.write_csv(folder / "facts.tsv", separator="\t")
    asked.drop("tail").write_csv(folder / "queries.tsv", separator="\t")
    for name, frame in shop(size // 10, 10, noise=0.05)[0].items():
        frame.write_csv(folder / f"shop/{name}.csv")
    return folder


def flags(options):
    return [
        word
        for key, value in options.items()
        for word in [f"--{key.replace('_', '-')}", value][: 1 + (value is not True)]
    ]


def using(model, verb, *given, **options):
    """Give a command on a saved model, and its twin. Both open the file."""
    return [verb, model, *given, *flags(options)], lambda: getattr(relatum.load(model), verb)(*given, **options)


def fact_jobs(folder):
    graph, split, auto = (folder / name for name in ("graph.tsv", "split", "auto"))
    head, relation, tail = (folder / "facts.tsv").read_text().splitlines()[1].split("\t")
    query, quiet = {"head": head, "relation": relation}, {"quiet": True}
    brief = {"dim": 128, "epochs": 1}
    return {
        "inspect": (["inspect", graph], partial(relatum.inspect, graph)),
        "split": (
            ["split", graph, "-o", folder / "parts", "--force"],
            partial(relatum.split, graph, folder / "parts", force=True),
        ),
        "patterns": (["patterns", split], partial(relatum.patterns, split, **quiet)),
        "train --effort low": (
            ["train", split, "-o", auto, "--effort", "low"],
            partial(relatum.train, split, auto, effort="low", **quiet),
        ),
        "evaluate, 1,000 facts": using(auto, "evaluate", split, **quiet),
        "predict, a query": using(auto, "predict", **query),
        "predict, with --data": using(auto, "predict", **query, data=folder / "facts.tsv"),
        "predict, 1,000 queries": using(auto, "predict", queries=folder / "queries.tsv", **quiet),
        "predict, 1,000 facts": using(auto, "predict", facts=folder / "facts.tsv", **quiet),
        "predict, the best new facts": using(auto, "predict", **quiet),
        "predict --doubtful": using(auto, "predict", doubtful=True, **quiet),
        "explain": using(auto, "explain", head, relation, tail),
        "export rules": using(auto, "export", "rules", output=folder / "rules.tsv"),
        "export vectors": using(auto, "export", "vectors", output=folder / "vectors.parquet"),
        "report": using(auto, "report", output=folder / "facts.html", **quiet),
        "compare, ComplEx for an epoch": (
            ["compare", split, "--model", "ComplEx", "--seeds", 1, *flags(brief)],
            partial(relatum.compare, split, "ComplEx", seeds=1, **brief, **quiet),
        ),
    }


def label_jobs(folder):
    shop, auto, tree, found = (folder / name for name in ("shop", "labels", "tree", "features"))

    def training(path, words, **options):
        command = ["train", shop, "--target", "churned", "-o", path, *words]
        return command, partial(relatum.train, shop, path, target="churned", quiet=True, **options)

    def everything(model):
        return ["predict", model, "--all"], lambda: relatum.load(model).predict(everything=True)

    return {
        "tables: inspect": (["inspect", shop], partial(relatum.inspect, shop)),
        "tables: features": (["features", shop, "-o", found], partial(relatum.features, shop, found, quiet=True)),
        "tables: train --time": training(auto, ["--time", "joined"], time="joined"),
        "tables: train": training(auto, ["--no-time"], time=False),
        "tables: predict --all": everything(auto),
        "tables: explain": using(auto, "explain", CUSTOMER),
        "tables: report": using(auto, "report", output=folder / "labels.html", quiet=True),
        "tree: train": training(tree, ["--no-time", "--model", "tree"], time=False, model="tree"),
        "tree: predict --all": everything(tree),
        "tree: export sql": using(tree, "export", "sql", output=folder / "tree.sql"),
    }
