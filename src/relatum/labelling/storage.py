"""A label model's place in the model file."""

from pathlib import Path
from typing import Any

from relatum.labelling.auto import AutoModel
from relatum.labelling.task import Task
from relatum.labelling.tilde import TreeModel
from relatum.labelling.training import Model, Validation
from relatum.latent.hypergraph import Column
from relatum.latent.model import LatentModel
from relatum.store import archive
from relatum.store.databases import database_from, plain_database
from relatum.store.nested import flattened, nested

JOB = "labels"


def save(path: Path, model: Model, report: dict[str, Any], validation: Validation) -> None:
    tree = {
        "task": {
            name: getattr(model.task, name) for name in ("target", "classes", "entities", "labels", "time", "horizon")
        },
        "database": plain_database(model.task.database),
        "latent": model.latent and model.latent.to_plain(),
        "tree" if isinstance(model, TreeModel) else "auto": model.to_plain(),
        "validation": validation,
    }
    archive.write(path, "model", archive.Archive({"job": JOB, "report": report}, flattened(tree, JOB)))


def opened(stored: archive.Archive) -> tuple[Model, dict[str, Any], Validation]:
    tree = nested(stored.arrays, JOB)
    plain, database = tree["task"], database_from(tree["database"])
    time = plain["time"] and Column(*plain["time"])
    task = Task(
        database, Column(*plain["target"]), plain["classes"], plain["entities"], plain["labels"], time, plain["horizon"]
    )
    latent = tree["latent"] and LatentModel.from_plain(tree["latent"], database)
    model = (
        TreeModel.from_plain(tree["tree"], task, latent)
        if "tree" in tree
        else AutoModel.from_plain(tree["auto"], task, latent)
    )
    return model, stored.description["report"], Validation(*tree["validation"])
