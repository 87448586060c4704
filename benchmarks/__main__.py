"""Run the benchmarks, and print each result as a Markdown table. Keep the machine otherwise idle."""

import argparse
import platform
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from relatum.runtime.threads import thread_count

SECTIONS = {
    "race": "time to a validation MRR, beside PyKEEN, TorchKGE and PyTorch Geometric",
    "ranking": "ranking the test set, beside the same peers; and equality with PyKEEN's ranks",
    "models": "each embedding model's training and ranking, beside PyKEEN and TorchKGE",
    "epoch": "an epoch's time, the products' share of it, and the effect of a busy core",
    "reading": "node-and-edge files and RDF, beside polars and pyoxigraph",
    "scale": "the default predictor at YAGO3-10's size, and ComplEx on ten million facts",
    "distributed": "two processes on loopback, beside one",
    "sweep": "every command and its Python twin, cold and warm, on generated data of three sizes",
    "accuracy": "test metrics, time and memory, for every DATA",
    "probabilities": "calibration, the best new facts and any hard negatives, for every DATA",
    "ablation": "the reranker without each kind of evidence, and without a validation part, for every DATA",
    "attributes": "the default predictor with and without attributes, for every DATA",
    "inductive": "ranking in a wholly new graph, for every DATA that has a DATA_ind beside it",
    "latency": "one explained query on a loaded model, for every DATA",
    "doubts": "planted errors among the most doubtful facts, for every DATA",
    "latent": "the five similarities and the clustering, beside the original program and scikit-learn",
    "latent_scale": "`relatum features` on generated tables of three sizes, and on DATA; factored against exact",
    "latent_defaults": "how well a tree on the features predicts withheld labels, by setting",
    "labels": "label accuracy on fixed folds, and CPU time beside featuretools with LightGBM",
    "paper": "the CUR²LED paper's experiments, with its figures",
}

parser = argparse.ArgumentParser(
    "python -m benchmarks",
    description=__doc__,
    formatter_class=argparse.RawDescriptionHelpFormatter,
    epilog="sections:\n" + "\n".join(f"  {name:16} {text}" for name, text in SECTIONS.items()),
)
parser.add_argument("data", nargs="*", default=["benchmark:FB15k-237"], help="splits; most sections use the first")
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=["race", "ranking"], help="default: race ranking")
parser.add_argument("--model", default="auto", help="for the sections that train a fact model on every DATA")
parser.add_argument("--embeddings", nargs="+", help="for `models`: which; default: all")
parser.add_argument("--effort", default="normal", help="likewise")
parser.add_argument("--models", type=Path, help="a folder in which to keep those models for another run")
parser.add_argument("--jobs", nargs="+", help="for `sweep`: only those whose names start so")
parser.add_argument("--goal", type=float, default=0.30, help="the race's validation MRR")
parser.add_argument("--behind", type=float, default=20, help="stop a peer once it is this many times behind")
parser.add_argument("--prototype", type=Path, help="for `epoch`: a script whose `train` function is timed too")
parser.add_argument("--tables", type=Path, help="a folder with a folder of tables for each labelled data set")
parser.add_argument("--folds", type=Path, help="a folder with a NAME.csv of id and fold for each of those data sets")
parser.add_argument("--peer-python", help="for `labels`: a Python that has featuretools and LightGBM")
parser.add_argument("--figure", type=Path, default="paper.png", help="for `paper`: the image to write")
arguments = parser.parse_args()

cpu = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
print(f"{cpu}, {thread_count(None)} cores, Python {platform.python_version()}, torch {torch.__version__}")
with TemporaryDirectory() as temporary:
    arguments.models = arguments.models or Path(temporary)
    for section in arguments.only:
        print(f"\n## {section}: {SECTIONS[section]}\n")
        import_module(f"benchmarks.{section}").run(arguments)
