"""The standard link-prediction benchmarks, downloaded once into the user's cache."""

import hashlib
import os
import tarfile
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pooch

from relatum.data.database import PARTS
from relatum.runtime.errors import RelatumError, choose
from relatum.runtime.files import replacing
from relatum.runtime.progress import log


class Benchmark(NamedTuple):
    url: str
    member: str  # a part's path inside the archive
    md5s: str  # of the train, valid and test files, as AmpliGraph publishes them; the archives have no checksums


_CONVE = "https://github.com/TimDettmers/ConvE/raw/master"
_EVEREST = "https://everest.hds.utc.fr/lib/exe/fetch.php?media=en"
BENCHMARKS = {
    "FB15k": Benchmark(
        f"{_EVEREST}:fb15k.tgz",
        "FB15k/freebase_mtr100_mte100-{}.txt",
        "5a87195e68d7797af00e137a7f6929f2 275835062bb86a86477a3c402d20b814 71098693b0efcfb8ac6cd61cf3a3b505",
    ),
    "FB15k-237": Benchmark(
        "https://download.microsoft.com/download/8/7/0/8700516A-AB3D-4850-B4BB-805C515AECE1/FB15K-237.2.zip",
        "Release/{}.txt",
        "c05b87b9ac00f41901e016a2092d7837 6a94efd530e5f43fcf84f50bc6d37b69 f5bdf63db39f455dec0ed259bb6f8628",
    ),
    "WN18": Benchmark(
        f"{_EVEREST}:wordnet-mlj12.tar.gz",
        "wordnet-mlj12/wordnet-mlj12-{}.txt",
        "7d68324d293837ac165c3441a6c8b0eb f4f66fec0ca83b5ebe7ad7003404e61d b035247a8916c7ec3443fa949e1ff02c",
    ),
    "WN18RR": Benchmark(
        f"{_CONVE}/WN18RR.tar.gz",
        "{}.txt",
        "35e81af3ae233327c52a87f23b30ad3c 74a2ee9eca9a8d31f1a7d4d95b5e0887 2b45ba1ba436b9d4ff27f1d3511224c9",
    ),
    "YAGO3-10": Benchmark(
        f"{_CONVE}/YAGO3-10.tar.gz",
        "{}.txt",
        "a9da8f583ec3920570eeccf07199229a 2d679a906f2b1ac29d74d5c948c1ad09 14bf97890b2fee774dbce5f326acd189",
    ),
}


def fetch(name: str) -> dict[str, Path]:
    """Give the file of each part, downloading the benchmark if it is not in the cache."""
    name = choose("The benchmark", name, BENCHMARKS)
    folder = Path(os.environ.get("RELATUM_CACHE") or pooch.os_cache("relatum")) / name
    files = {part: folder / f"{part}.tsv" for part in PARTS}
    if not all(file.exists() for file in files.values()):
        benchmark = BENCHMARKS[name]
        try:
            _download(benchmark, files)
        except (OSError, EOFError, ValueError, KeyError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise RelatumError(
                f"Could not get {name} from {benchmark.url}: {error}\n"
                f"Try again later, or put its train.tsv, valid.tsv and test.tsv in {folder}."
            ) from error
    return files


def _download(benchmark: Benchmark, files: dict[str, Path]) -> None:
    """Only the three known members are read, and they are written under our own names."""
    log.info(f"Downloading {benchmark.url}")
    pooch.get_logger().setLevel("WARNING")
    with TemporaryDirectory() as scratch:
        archive = pooch.retrieve(benchmark.url, known_hash=None, fname="archive", path=scratch)
        for (part, file), md5 in zip(files.items(), benchmark.md5s.split(), strict=True):
            content = _member(archive, benchmark.member.format(part))
            if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
                raise ValueError(f"its {part} file does not have the published checksum")
            with replacing(file) as temporary:
                temporary.write_bytes(content)


def _member(archive: str, member: str) -> bytes:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            return zipped.read(member)
    with tarfile.open(archive) as tarred:
        for entry in tarred:
            if entry.name.removeprefix("./") == member and (file := tarred.extractfile(entry)):
                return file.read()
    raise ValueError(f"the archive holds no {member}")
