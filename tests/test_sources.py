"""The bundled example, and the benchmark downloads against a server on the loopback address."""

import hashlib
import io
import runpy
import tarfile
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest
from helpers import facts_of

import relatum
from relatum import InputError, RelatumError
from relatum.formats.benchmarks import BENCHMARKS

CONTENTS = {"train": b"a\tr\tb\r\nb\tr\tc\r\n", "valid": b"a\tr\tc\r\n", "test": b"c\tr\ta\r\n"}


def test_the_example_is_what_its_script_makes():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts/make_world.py"))
    facts = facts_of(relatum.read("example:world"))
    assert all(path.read_text("utf-8") == text for path, text in script["files"]().items())
    assert {("Norway", "borders", "Sweden"), ("Norway", "has_capital", "Oslo")} <= facts


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Pack `contents` as that benchmark's archive is laid out, and point its address at the local server."""
    monkeypatch.setenv("RELATUM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    Thread(target=server.serve_forever, args=(0.01,)).start()

    def serve(name, contents=CONTENTS, checksums=None):
        benchmark, path = BENCHMARKS[name], tmp_path / "archive"
        members = {benchmark.member.format(part): content for part, content in contents.items()}
        if benchmark.url.endswith(".zip"):
            with zipfile.ZipFile(path, "w") as zipped:
                for member, content in members.items():
                    zipped.writestr(member, content)
        else:
            with tarfile.open(path, "w:gz", compresslevel=1) as tarred:
                for member, content in members.items():
                    entry = tarfile.TarInfo(member)
                    entry.size = len(content)
                    tarred.addfile(entry, io.BytesIO(content))
        md5s = checksums or " ".join(hashlib.md5(content).hexdigest() for content in CONTENTS.values())
        monkeypatch.setitem(
            BENCHMARKS, name, benchmark._replace(url=f"http://127.0.0.1:{server.server_port}/archive", md5s=md5s)
        )
        return path

    yield serve
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_is_downloaded_once(serve, name):
    archive = serve(name)
    assert facts_of(relatum.read(f"benchmark:{name.lower()}"), "valid") == {("a", "r", "c")}
    archive.unlink()
    assert relatum.inspect(f"benchmark:{name}")["parts"] == {"train": 2, "valid": 1, "test": 1}


@pytest.mark.parametrize("name", ["FB15k", "FB15k-237", "WN18", "WN18RR"])
def test_the_checksums_accept_the_real_files(serve, graphs, name):
    end = b"\r\n" if name == "FB15k-237" else b"\n"
    contents = {part: (graphs / name.lower() / f"{part}.tsv").read_bytes().replace(b"\n", end) for part in CONTENTS}
    serve(name, contents, BENCHMARKS[name].md5s)
    assert len(relatum.read(f"benchmark:{name}").graph("test")) == contents["test"].count(b"\n")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda serve: serve("WN18RR").unlink(), "404"),
        (lambda serve: serve("WN18RR").write_text("<html>Moved</html>"), "Could not get"),
        (lambda serve: serve("WN18RR", CONTENTS | {"test": b"x\tr\ty\n"}), "test file does not have the published"),
        (lambda serve: serve("WN18RR", {"train": CONTENTS["train"]}), "holds no valid.txt"),
    ],
)
def test_a_bad_download_is_explained_and_never_used(serve, spoil, message):
    spoil(serve)
    for _ in range(2):
        with pytest.raises(RelatumError, match=f"(?s){message}.*put its train.tsv"):
            relatum.read("benchmark:WN18RR")


def test_unknown_names_list_the_known_ones():
    with pytest.raises(InputError, match="FB15k-237, WN18"):
        relatum.read("benchmark:Wikidata")
    with pytest.raises(InputError, match="one of world"):
        relatum.read("example:../formats")
