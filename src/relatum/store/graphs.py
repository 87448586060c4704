"""A graph as arrays. Names are arrays too, because a safetensors header is capped in size."""

import json
from collections.abc import Mapping

import numpy as np
import polars as pl

from relatum.data.graph import Graph
from relatum.data.names import Names


def graph_arrays(graph: Graph, prefix: str) -> dict[str, np.ndarray]:
    return {
        f"{prefix}.entities": _encode(graph.entities),
        f"{prefix}.relations": _encode(graph.relations),
        f"{prefix}.facts": graph.facts,
    }


def graph_from(arrays: Mapping[str, np.ndarray], prefix: str) -> Graph:
    return Graph(
        _decode(arrays[f"{prefix}.entities"]), _decode(arrays[f"{prefix}.relations"]), arrays[f"{prefix}.facts"]
    )


def plain_names(names: Names) -> list[list[str | None]]:
    return [names.ids.to_list(), names.labels.to_list()]


def names_from(plain: list[list[str | None]]) -> Names:
    return Names(*(pl.Series(texts, dtype=pl.String) for texts in plain))


def _encode(names: Names) -> np.ndarray:
    return np.frombuffer(json.dumps(plain_names(names)).encode(), np.uint8)


def _decode(array: np.ndarray) -> Names:
    return names_from(json.loads(array.tobytes()))
