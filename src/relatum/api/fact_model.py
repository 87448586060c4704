"""The model that users hold."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import polars as pl

from relatum.api.data import Data
from relatum.completion.answering import answer
from relatum.completion.evaluation import Evaluation
from relatum.completion.predictor import Predictor
from relatum.embeddings.settings import Settings
from relatum.formats.queries import Listing, candidates_from, queries_from
from relatum.formats.results import write_table
from relatum.formats.sources import read_database
from relatum.formats.triples import ReadOptions
from relatum.runtime.errors import InputError, check_range, choose
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.threads import thread_count


class FactModel:
    """Predicts missing facts. `relatum.train` and `relatum.load` make one."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @property
    def settings(self) -> Settings:
        return self._predictor.settings

    @property
    def epochs(self) -> int:
        """How many epochs the kept model had trained for when it was validated."""
        return self._predictor.epochs

    @property
    def facts(self) -> int:
        """How many facts it learned from."""
        return len(self._predictor.learned)

    @property
    def valid(self) -> Evaluation | None:
        """Its accuracy on the validation facts, measured before it learned any of them."""
        return self._predictor.valid

    @property
    def interrupted(self) -> bool:
        return self._predictor.interrupted

    def predict(
        self, *, head: str | None = None, relation: str | None = None, tail: str | None = None, queries: Any = None,
        candidates: PathLike | Iterable[str] | None = None, top: int = 10, include_known: bool = False,
        include_self: bool = False, encoding: str | None = None, threads: int | None = None,
    ) -> pl.DataFrame:  # fmt: skip
        """Rank the likeliest new tails of (head, relation), or heads of (relation, tail), best first.

        Args:
            head: An entity's id or display name.
            relation: A relation's id or display name.
            tail: An entity, in place of `head`.
            queries: Many queries, in place of one: a file or a frame with head, relation and tail columns, where
                the side to predict is empty, "?" or left out.
            candidates: The only entities to answer with: names, or a file with one on each line.
            top: Answers for each query.
            include_known: Also list facts that are known already, marked in a `known` column.
            include_self: Let an entity be its own answer, even in a relation that has no such fact.
            encoding: Of the files of queries and candidates, if it is not UTF-8.
            threads: By default, one for each core.
        """
        check_range("--top", top, 1, 2**31)
        if queries is None:
            if relation is None or (head is None) == (tail is None):
                raise InputError("Give --relation with either --head or --tail, or a file of queries with --queries.")
            row = {"head": head, "relation": relation, "tail": tail}
            if not all(name is None or isinstance(name, str | Integral) for name in row.values()):
                raise InputError("head, relation and tail each take one name. For several, pass a frame as `queries`.")
            asked = Listing(pl.DataFrame([row]).cast(pl.String), lambda index: "")
        elif (head, relation, tail) != (None, None, None):
            raise InputError("--queries takes the place of --head, --relation and --tail. Give one or the other.")
        else:
            asked = queries_from(queries, encoding)
        return answer(
            self._predictor, asked, None if candidates is None else candidates_from(candidates, encoding), top=top,
            include_known=include_known, include_self=include_self, threads=thread_count(threads),
        )  # fmt: skip

    def evaluate(
        self, data: Data, *, part: str | None = None, columns: str | Sequence[str | int] | None = None,
        header: bool | None = None, delimiter: str | None = None, encoding: str | None = None,
        threads: int | None = None, quiet: bool = False,
    ) -> Evaluation:  # fmt: skip
        """Rank both sides of held-out facts against all entities. Facts that the model learned from are left out.

        Args:
            data: Held-out facts, or a split, whose other parts then serve as a filter too.
            part: The part of a split to rank. By default, "test".
            columns: As for `read`.
            header: As for `read`.
            delimiter: As for `read`.
            encoding: As for `read`.
            threads: By default, one for each core.
            quiet: Show no progress.
        """
        options = ReadOptions(columns, header, delimiter, encoding)
        database = read_database(data, options, familiar=self._predictor.learned.relations)
        given = database.graph(part or ("test" if database.parts else None))
        return self._predictor.evaluate(given, database.graph(), thread_count(threads), quiet)

    def vectors(self, of: str = "entities") -> pl.DataFrame:
        """Give a row for each of the "entities" or "relations": `id`, `name`, then the columns v0, v1 and so on.

        A relation's vector is the one that predicts tails. ComplEx's columns are (real, imaginary) pairs.
        """
        graph, embedding = self._predictor.learned, self._predictor.embedding
        if choose("--of", of, ("entities", "relations")) == "entities":
            names, rows = graph.entities, embedding.entity_rows
        else:
            names, rows = graph.relations, embedding.relation_rows[::2]
        numbers = pl.from_numpy(rows.numpy(), [f"v{k}" for k in range(self.settings.dim)], orient="row")
        return pl.DataFrame({"id": names.ids, "name": names.display()}).hstack(numbers)

    def export(self, what: str, output: PathLike, *, of: str = "entities", force: bool = False) -> None:
        """Write the "vectors" to a .csv, .tsv, .parquet or .json file. `force` lets them replace another file."""
        choose("What to export", what, ["vectors"])
        write_table(self.vectors(of), as_path(output), force=force)

    def save(self, path: PathLike) -> None:
        """Write the model file, which also holds the facts and their names."""
        self._predictor.save(as_path(path))

    def __repr__(self) -> str:
        accuracy = f", validation MRR {self.valid.mrr:.3f}" if self.valid else ""
        return f"<FactModel: {self.settings.model}, dim {self.settings.dim}, {self.facts:,} facts{accuracy}>"
