"""A kill, a full disk, a read-only folder, a rival run and too little memory: the earlier model stays whole."""

import errno
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import started

import relatum
from relatum.completion import resources
from relatum.embeddings.trainer import Trainer
from relatum.runtime import memory
from relatum.runtime.files import claimed

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
TRAIN = "train", "example:world", "--model", "ComplEx", "--dim", 64, "--epochs", 2, "--seed", 1, "-o"
MAIN = "from relatum.cli.main import main; main()"


@pytest.fixture
def earlier(model_file, tmp_path):
    """A finished model, which must still be there, and alone, after the test."""
    yield (path := Path(shutil.copy(model_file, tmp_path / "model")))
    assert path.read_bytes() == model_file.read_bytes()
    assert [other.name for other in tmp_path.iterdir()] == ["model"]


@posix
def test_a_kill_in_mid_write_leaves_litter_that_the_next_run_sweeps_up(earlier):
    die = "import os, relatum.store.archive as a; a.checksum = lambda *_: 0; "
    die += "a.pieces_of = lambda array: os.kill(os.getpid(), 9); "
    with started(*TRAIN, earlier, python=("-c", die + MAIN)) as process:
        assert process.wait(100) == -9
    assert list(earlier.parent.glob("*.partial"))
    with claimed(earlier):
        pass


@posix
@pytest.mark.parametrize("epochs", [1, 2])  # with two, a checkpoint is written first
def test_a_full_disk(cli, earlier, epochs):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    relatum.train("example:world", model="ComplEx", dim=8, epochs=1, quiet=True)  # so that nothing is compiled below
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, before[1]))
    try:
        outcome = cli(*TRAIN, earlier, "--epochs", epochs, "--valid", 0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (outcome.status, os.strerror(errno.EFBIG) in outcome.err, "earlier file is unchanged" in outcome.err) == (
        1,
        True,
        True,
    )


def test_a_job_that_cannot_fit_is_refused_before_it_starts(cli, earlier, monkeypatch):
    monkeypatch.setattr(Trainer, "__init__", None)
    with monkeypatch.context() as patch:
        patch.setattr(memory, "available", lambda: 200 << 20)
        for options, remedy in (
            (["--dim", 16_384], "Pass --dim"),
            (["--batch", 65_536, "--sampling", "all", "--threads", 999], "Lower --batch"),
        ):
            outcome = cli(*TRAIN, earlier, *options)
            assert (outcome.status, "iB of memory" in outcome.err, remedy in outcome.err) == (2, True, True), (
                outcome.err
            )
    monkeypatch.setattr(resources.shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    assert "disk space" in cli(*TRAIN, earlier).err


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/job/step\n", "job/memory.max"), ("4:memory:/job\n1:cpu:/\n", "memory/job/memory.limit_in_bytes")],
)
def test_a_containers_memory_limit_counts(tmp_path, monkeypatch, groups, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(str(memory.in_use() + (100 << 20)))
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "own").write_text(groups)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    assert memory.available() == pytest.approx(100 << 20, rel=0.1)


def test_a_second_run_on_one_output_is_refused(earlier):
    with claimed(earlier), started(*TRAIN, earlier) as process:
        errors = process.communicate(timeout=100)[1]
    assert (process.returncode, "Another run is training" in errors) == (2, True)


def test_a_read_only_output_folder(cli, earlier, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    outcome = cli(*TRAIN, earlier)
    assert (outcome.status, "not a folder that you may write to" in outcome.err) == (2, True)


@posix
def test_a_read_only_install_without_a_home(tmp_path):
    """A file stands where each cache folder would, since permissions do not stop root."""
    package = shutil.copytree(
        Path(relatum.__file__).parent, tmp_path / "relatum", ignore=shutil.ignore_patterns("__pycache__")
    )
    for init in package.rglob("__init__.py"):
        init.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    check = "import relatum.ranking.ranks as r; print(r.__file__, r._rank_block._cache.cache_path)"
    with started(python=("-c", check), env=environment) as process:
        out, errors = process.communicate(timeout=100)
    assert process.returncode == 0, errors
    assert all(path.startswith(str(tmp_path)) for path in out.split())
    assert "NUMBA_CACHE_DIR" in errors
