"""Find what is missing in relational data.

>>> model = relatum.train(relatum.read("graph.tsv"))
>>> model.predict(head="Norway", relation="borders")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relatum.runtime.errors import InputError, RelatumError

if TYPE_CHECKING:
    from relatum.api.analysis import capacity, compare, patterns
    from relatum.api.data import inspect, read, split, write
    from relatum.api.fact_model import FactModel
    from relatum.api.feature_set import Features
    from relatum.api.label_model import LabelModel
    from relatum.api.latent import features, similarities
    from relatum.api.loading import load
    from relatum.api.training import train
    from relatum.api.transformer import LatentFeatures
    from relatum.completion.evaluation import Evaluation
    from relatum.data.database import Database
    from relatum.data.graph import Graph
    from relatum.embeddings.kernels import Kernel
    from relatum.embeddings.model import Model, Recipe, Tables, Weights

__version__ = "0.1.0"
__all__ = [
    "Database", "Evaluation", "FactModel", "Features", "Graph", "InputError", "Kernel", "LabelModel", "LatentFeatures",
    "Model", "Recipe", "RelatumError", "Tables", "Weights", "capacity", "compare", "features", "inspect", "load",
    "patterns", "read", "similarities", "split", "train", "write",
]  # fmt: skip

# Imported on first use: torch takes a second, and numba and polars a fifth each.
_HOMES = {
    "inspect": "api.data",
    "read": "api.data",
    "split": "api.data",
    "write": "api.data",
    "FactModel": "api.fact_model",
    "LabelModel": "api.label_model",
    "Features": "api.feature_set",
    "features": "api.latent",
    "similarities": "api.latent",
    "load": "api.loading",
    "LatentFeatures": "api.transformer",
    "train": "api.training",
    "Evaluation": "completion.evaluation",
    "Database": "data.database",
    "Graph": "data.graph",
    "Kernel": "embeddings.kernels",
    **dict.fromkeys(("Model", "Recipe", "Tables", "Weights"), "embeddings.model"),
    **dict.fromkeys(("capacity", "compare", "patterns"), "api.analysis"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'relatum' has no attribute {name!r}")
    return getattr(import_module(f"relatum.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
