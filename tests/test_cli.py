import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from relatum.runtime import progress

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "relatum", *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in report.splitlines()}


def test_each_command_imports_only_what_it_needs(auto_file):
    heavy = {"torch", "numba", "polars", "numpy"}
    assert imports_of("--help") & heavy == imports_of("train", "--help") & heavy == set()
    assert imports_of("inspect", "example:world") & heavy == {"polars", "numpy"}
    assert "torch" not in imports_of("train", "example:countries", "--target", "continent", "--effort", "low")
    assert not {"lightgbm", "sklearn"} & imports_of("predict", auto_file, "--head", "Peru", "--relation", "speaks")


def test_the_whole_job_keeps_the_json_contract(cli, tmp_path):
    folder, model = tmp_path / "split", tmp_path / "models/world.relatum"
    summary = cli("inspect", "example:world", "--json").json
    assert summary["types"] == {"entity": summary["entities"]}
    assert summary["relations"] == 8
    sizes = cli("split", "example:world", "-o", folder, "--json").json
    assert sum(sizes.values()) == summary["facts"]
    trained = cli("train", folder, "-o", model, "--effort", "low", "--json").json
    tested = cli("evaluate", model, folder, "--json").json
    metrics = {"mr", "mrr", "hits_at_1", "hits_at_3", "hits_at_10", "ranked", "unseen", "by_relation"}
    assert trained["seconds"] > 0
    assert metrics <= tested.keys() == trained["valid"].keys()
    assert (trained["valid"]["ranked"], tested["ranked"]) == (sizes["valid"], sizes["test"])
    answers = cli("predict", model, "--head", "Peru", "--relation", "speaks", "--top", 3, "--json").json
    assert [list(answer)[:5] for answer in answers] == [["head", "relation", "tail", "score", "probability"]] * 3


def test_the_demo_finds_hidden_facts(cli):
    result = cli("demo", "--json").json
    assert result["test"]["mrr"] > 0.6
    assert all((row["rank"] == 1) == (row["guesses"][0] == row["hidden"]) for row in result["examples"])
    assert len({row["relation"] for row in result["examples"]}) == 8


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect nowhere.tsv", "no file or folder 'nowhere.tsv'"),
        ("inspect .", "holds no train, valid or test file"),
        ("train example:world", "--output"),
        ("train example:world -o .", "is a folder"),
        ("train example:world -o m --threads 0", "--threads must be"),
        ("split example:world -o out --test 0.95", "must add up to"),
        ("evaluate missing example:world", "no model file"),
        ("evaluate MODEL example:world --part test", "not split"),
        ("predict MODEL --facts f.tsv --head Peru", "says by itself what to predict"),
        ("predict MODEL --include-known", "cannot act on a search"),
        ("predict MODEL --doubtful", "needs a model with rules"),
        ("predict MODEL --data example:world", "needs a model with rules"),
        ("predict MODEL --min-probability 80", "--min-probability must be a number from 0 to 1"),
        ("predict MODEL --delimiter tab", "describe --facts or --data"),
        ("explain MODEL United States borders Canada", "Put quotes around"),
        ("predict MODEL --head Peru --relation speaks --top 0", "--top must be"),
        ("predict MODEL --head Peru --relation speaks -o out.xls", ".csv, .tsv, .txt, .parquet, .json"),
        ("predict MODEL --head Peru --relation speaks -o MODEL", "is an input"),
        ("predict MODEL --queries nowhere", "Cannot read nowhere"),
        ("export MODEL rules -o out.csv", "needs a model with rules"),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(cli, model_file, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*(model_file if word == "MODEL" else word for word in command.split()))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in re.sub(r"\x1b\[[\d;]*m", "", outcome.err)
    assert not list(tmp_path.iterdir())


def test_progress_shows_the_time_left_unless_quiet(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    command = "train", "example:world", "-o", tmp_path / "model", "--model", "ComplEx", "--dim", 8, "--epochs", 2
    assert re.search(r"Training: \d+%, \d+ s left  epoch 2 of 2, validation MRR", cli(*command).err)
    assert cli(*command, "--quiet").err == ""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "console") or blocks(p, "python")], ids=lambda p: p.name
)
def test_the_documented_examples_run(cli, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    if page.parent.name == "guides":
        runpy.run_path(str(ROOT / "scripts/make_samples.py"))["write_samples"](tmp_path)
    for command in re.findall(r"^\$ relatum (.*)", "".join(blocks(page, "console")), re.MULTILINE):
        outcome = cli(*shlex.split(command, comments=True))
        assert outcome.status == 0, (command, outcome.err)
    exec("".join(blocks(page, "python")), {})
