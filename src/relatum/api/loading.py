"""Opening a model file. Only the libraries that its job needs are imported."""

from typing import TYPE_CHECKING, Any

from relatum.runtime.errors import InputError, quoted
from relatum.runtime.files import PathLike, as_path
from relatum.store import archive

if TYPE_CHECKING:
    from relatum.api.fact_model import FactModel
    from relatum.api.feature_set import Features

_HOLDS = {"facts": "a model of missing facts", "features": "latent features"}


def load(path: PathLike) -> Any:
    """Open a saved `FactModel` or `Features`."""
    return _opened(path, None)


def load_facts(path: PathLike) -> "FactModel":
    model: FactModel = _opened(path, "facts")
    return model


def load_features(path: PathLike) -> "Features":
    found: Features = _opened(path, "features")
    return found


def _opened(path: PathLike, wanted: str | None) -> Any:
    stored = archive.read(as_path(path), "model")
    job = stored.description["job"]
    if job not in _HOLDS:
        raise InputError(f"{path} holds a model of {quoted(job)}, which this relatum lacks. Upgrade relatum.")
    if wanted not in (None, job):
        raise InputError(f"{path} holds {_HOLDS[job]}, and this needs {_HOLDS[wanted or job]}. Give another file.")
    if job == "features":
        from relatum.api.feature_set import Features

        return Features.from_archive(stored)
    from relatum.api.fact_model import FactModel
    from relatum.completion.predictor import Predictor

    return FactModel(Predictor.from_archive(stored, as_path(path)))
