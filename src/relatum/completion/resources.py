"""What a training run will need, worked out before it starts."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from relatum.completion.plans import Plan
from relatum.data.graph import Graph
from relatum.embeddings.cluster import Cluster
from relatum.embeddings.model import Weights
from relatum.embeddings.models import model_named
from relatum.embeddings.settings import Settings
from relatum.embeddings.snapshots import LARGE
from relatum.runtime import memory
from relatum.runtime.errors import InputError
from relatum.runtime.progress import log

_GIB = 1 << 30
_TRAINING_A_FACT, _JUDGING_A_FACT, _MINING_A_FACT, _JUDGING_AN_ENTITY = 16, 90, 250, 150  # bytes
_AN_EXAMPLE = 400  # bytes for each candidate of each held-out fact's queries
_WORTH_TELLING = 2 * _GIB


class Need(NamedTuple):
    """In bytes, beyond what the process holds already."""

    tables: int  # the entities', in all the processes, without optimiser state
    training: int
    step: int  # the part of `training` that the batch decides
    judging: int
    disk: int


def need_of(graph: Graph, settings: Settings | None, plan: Plan, cluster: Cluster, threads: int) -> Need:
    entities, table, others, step, copies = len(graph.entities), 0, 0, 0, 0
    if settings:
        layout = model_named(settings.model).tables(settings.dim)
        table, copies = entities * _size(layout.entity), 3 if settings.optimiser == "adam" else 2
        others = 2 * len(graph.relations) * _size(layout.relation) + sum(map(_size, layout.shared.values()))
        candidates = min(entities, settings.batch + settings.negatives)
        step = 2 * min(settings.batch, 2 * len(graph)) * candidates + 4 * threads * candidates * settings.dim
    own = table // cluster.size
    training = copies * (own + others) + others + (own < LARGE) * own + step + _TRAINING_A_FACT * len(graph)
    examples = min(plan.facts + plan.plain_facts, len(graph)) * sum(plan.length) * _AN_EXAMPLE
    per_fact = _MINING_A_FACT if plan.mining else _JUDGING_A_FACT
    judging = table + others + per_fact * len(graph) + _JUDGING_AN_ENTITY * threads * entities + examples
    disk = (2 * copies + 1) * (own + others) + 12 * len(graph)  # a checkpoint, its successor and a snapshot
    return Need(table, training, step, judging * (cluster.rank == 0), disk)


def check_room(need: Need, settings: Settings | None, device: torch.device, sharers: int, folder: Path | None) -> None:
    """`sharers` is the number of this run's processes on this machine."""
    held, free = memory.in_use(), memory.available()
    on_gpu = device.type == "cuda"
    if on_gpu and need.training > (room := torch.cuda.mem_get_info(device)[0]):
        raise _refusal("GPU memory", need.training, room, _remedy(need, settings, room / need.training))
    most = max(need.training * sharers * (not on_gpu), need.judging)
    if most > free:
        raise _refusal("memory", held + most, held + free, _remedy(need, settings, free / most))
    place = (
        next(p for p in (folder, *folder.absolute().parents) if p.exists()) if folder else Path(tempfile.gettempdir())
    )
    wanted = need.disk * sharers if folder else 2 * need.tables * (need.tables >= LARGE)
    if wanted > (room := shutil.disk_usage(place).free):
        raise _refusal(f"disk space in {place}", wanted, room, "Free some, write the model elsewhere, or lower --dim.")
    if held + most > _WORTH_TELLING:
        log.info(f"This will need about {_told(held + most)} of memory, and {_told(wanted)} of disk.")


def _remedy(need: Need, settings: Settings | None, share: float) -> str:
    if settings and 2 * need.step > max(need.training, need.judging):
        return "Lower --batch or --negatives."
    if settings and 3 * need.tables > need.judging and (dim := int(0.8 * share * settings.dim) // 16 * 16):
        return f"Pass --dim {dim}, or spread the table over several machines (docs/scale.md)."
    return "Pass --effort low, a lower --dim or an embedding alone as --model, or leave relations out with --drop."


def _refusal(what: str, wanted: int, room: int, remedy: str) -> InputError:
    return InputError(f"This needs about {_told(wanted)} of {what}, and {_told(room)} are to be had. {remedy}")


def _told(size: int) -> str:
    return f"{size / _GIB:,.1f} GiB" if size >= _GIB else f"{size >> 20} MiB"


def _size(weights: Weights) -> int:
    return 4 * int(np.prod(weights.shape))
