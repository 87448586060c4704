import gc
import json
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import relatum
from relatum.cli.main import main

settings.register_profile("quick", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck])
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Benchmark data and reference outputs, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the benchmark data in {folder}")
    return folder


@pytest.fixture(scope="session")
def graphs(shared):
    return shared / "data/graphs"


@pytest.fixture(scope="session")
def tables(shared):
    return shared / "data/tables"


@pytest.fixture(scope="session")
def world():
    return relatum.split("example:world")


@pytest.fixture(scope="session")
def model(world):
    return relatum.train(world, model="ComplEx", dim=64, epochs=20, quiet=True)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "world.relatum"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def auto(world):
    return relatum.train(world, effort="low", quiet=True)


@pytest.fixture(scope="session")
def auto_file(auto, tmp_path_factory):
    path = tmp_path_factory.mktemp("auto") / "world.relatum"
    auto.save(path)
    return path


@pytest.fixture
def write(tmp_path):
    def write(content, name="graph.tsv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, and undo what it sets for the whole process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["relatum", *map(str, arguments)])
        log, thresholds = logging.getLogger("relatum"), gc.get_threshold()
        try:
            with pytest.raises(SystemExit) as stop:
                main()
        finally:
            log.handlers.clear()
            log.setLevel(logging.NOTSET)
            gc.set_threshold(*thresholds)
            gc.unfreeze()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
