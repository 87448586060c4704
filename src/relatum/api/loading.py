"""Opening a model file. Only the libraries that its job needs are imported."""

from typing import Any

from relatum.runtime.errors import InputError, quoted
from relatum.runtime.files import PathLike, as_path
from relatum.store import archive

_HOLDS = {"facts": "a model of missing facts", "labels": "a model of missing labels", "features": "latent features"}


def load(path: PathLike) -> Any:
    """Open a saved `FactModel`, `LabelModel` or `Features`."""
    opened, job = load_job(path, *_HOLDS)
    return opened.prepared() if job == "facts" else opened


def load_job(path: PathLike, *wanted: str) -> tuple[Any, str]:
    stored = archive.read(as_path(path), "model")
    job = stored.description["job"]
    if job not in _HOLDS:
        raise InputError(f"{path} holds a model of {quoted(job)}, which this relatum lacks. Upgrade relatum.")
    if job not in wanted:
        needed = " or ".join(_HOLDS[name] for name in wanted)
        raise InputError(f"{path} holds {_HOLDS[job]}, and this needs {needed}. Give another file.")
    return _opened(stored, job, path), job


def _opened(stored: archive.Archive, job: str, path: PathLike) -> Any:
    if job == "labels":
        from relatum.api.label_model import LabelModel
        from relatum.labelling.storage import opened

        return LabelModel(*opened(stored))
    if job == "features":
        from relatum.api.feature_set import Features

        return Features.from_archive(stored)
    from relatum.api.fact_model import FactModel
    from relatum.completion.predictor import Predictor

    return FactModel(Predictor.from_archive(stored, as_path(path)))
