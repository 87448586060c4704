"""The model that users hold."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from relatum.api.data import Data
from relatum.api.displays import FactExplanation, html
from relatum.api.fact_requests import Request, checked_names
from relatum.completion.answering import Admission, coded_fact
from relatum.completion.evaluation import Evaluation
from relatum.completion.explaining import Explainer
from relatum.completion.predictor import Predictor
from relatum.completion.rule_lists import rule_table
from relatum.data.database import Database
from relatum.data.graph import Graph
from relatum.embeddings.hardware import find_device, serial_torch
from relatum.embeddings.settings import Settings
from relatum.formats.options import ReadOptions
from relatum.formats.results import write_table
from relatum.formats.sources import read_database
from relatum.runtime.errors import InputError, check_range, choose
from relatum.runtime.files import PathLike, as_path
from relatum.runtime.threads import thread_count

Columns = str | Sequence[str | int] | None


class FactModel:
    """Predicts missing facts. `relatum.train` and `relatum.load` make one."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @property
    def kind(self) -> str:
        """It is "auto", "rules", or the name of an embedding model."""
        return self._predictor.kind

    @property
    def settings(self) -> Settings | None:
        """Those of its embedding, if it has one."""
        return self._predictor.embedded and self._predictor.embedded.settings

    @property
    def epochs(self) -> int | None:
        """How many epochs its embedding had trained for when it was validated."""
        return self._predictor.embedded and self._predictor.embedded.epochs

    @property
    def path_rules(self) -> int:
        """How many it mined and kept."""
        return len(self._predictor.reranker.paths) if self._predictor.reranker else 0

    @property
    def facts(self) -> int:
        """How many facts it learned from."""
        return len(self._predictor.learned_facts)

    @property
    def valid(self) -> Evaluation | None:
        """Its accuracy on the validation facts, each ranked by parts of the model that had not seen it."""
        return self._predictor.valid

    @property
    def interrupted(self) -> bool:
        return self._predictor.interrupted

    def predict(
        self, *, head: str | None = None, relation: str | None = None, tail: str | None = None, queries: Any = None,
        facts: Any = None, doubtful: bool = False, data: Data = None,
        candidates: PathLike | Iterable[str] | None = None, top: int | None = None,
        min_probability: float | None = None, explain: bool = False, search: int | None = None,
        include_known: bool = False, include_self: bool = False, any_type: bool = False, columns: Columns = None,
        header: bool | None = None, delimiter: str | None = None, encoding: str | None = None,
        threads: int | None = None, quiet: bool = False,
    ) -> pl.DataFrame:  # fmt: skip
        """List the likeliest new facts, best first: those with the given head, relation or tail, or of the whole graph.

        Args:
            head: An entity's id or display name.
            relation: A relation's id or display name.
            tail: An entity's id or display name.
            queries: Many queries: a file or a frame with head, relation and tail columns, where the side to predict
                is empty, "?" or left out.
            facts: A file or a frame of facts, each of which gets a probability.
            doubtful: List the stored facts that look most wrong, the least likely first.
            data: More facts to use as evidence, about old or new entities: anything that `read` takes.
            candidates: The only entities to answer a query with: names, or a file with one on each line.
            top: Answers for each query, or in all. By default 10, or all with `facts` or `min_probability`.
            min_probability: Leave out less likely facts.
            explain: Add the `reasons` and `contributions` that `explain` gives.
            search: Without a query, how many of the most promising queries to answer (30,000).
            include_known: Also list a query's known answers, marked in a `known` column.
            include_self: Let an entity be its own answer, even in a relation that has no such fact.
            any_type: Let a relation join types of entity that it has never joined.
            columns: Of `facts` and `data`, as for `read`.
            header: Likewise.
            delimiter: Likewise.
            encoding: Of all the files, if it is not UTF-8.
            threads: By default, one for each core.
            quiet: Show no progress.
        """
        options = ReadOptions(columns, header, delimiter, encoding)
        if data is None and facts is None and (columns, header, delimiter) != (None, None, None):
            raise InputError(
                "--columns, --header and --delimiter describe --facts or --data. Give one, or leave them out."
            )
        if encoding and all(file is None for file in (data, facts, queries, candidates)):
            raise InputError("--encoding describes a file to read, and none is given. Leave it out.")
        request = Request(
            checked_names(head, relation, tail), queries, facts, doubtful, candidates, top, min_probability, search,
            Admission(include_known, include_self, any_type), options,
        )  # fmt: skip
        predictor = self._with(data, options)
        with serial_torch():
            return request.answered(predictor, explain=explain, threads=thread_count(threads), quiet=quiet)

    def explain(
        self, head: str, relation: str, tail: str, data: Data = None, *, top: int = 5, any_type: bool = False,
        columns: Columns = None, header: bool | None = None, delimiter: str | None = None, encoding: str | None = None,
    ) -> dict[str, Any]:  # fmt: skip
        """Give a fact's `probability`, its `top` `reasons`, and the `contributions` of each kind of evidence.

        Each reason has a `text` and the stored `facts` behind it. A stored fact is judged as if it were missing.
        The other arguments are as for `predict`.
        """
        check_range("--top", top, 1, 2**31)
        options, names = ReadOptions(columns, header, delimiter, encoding), checked_names(head, relation, tail)
        if data is None and options != ReadOptions():
            raise InputError("The options for reading describe --data. Give that too, or leave them out.")
        if None in names:
            raise InputError("A fact to explain needs a head, a relation and a tail.")
        predictor = self._with(data, options)
        with serial_torch():
            fact = coded_fact(predictor.stated, *map(str, names))
            return FactExplanation(Explainer(predictor).explain(fact[None], top, any_type=any_type)[0])

    def evaluate(
        self, held_out: Data, *, part: str | None = None, data: Data = None, columns: Columns = None,
        header: bool | None = None, delimiter: str | None = None, encoding: str | None = None,
        device: str = "cpu", threads: int | None = None, quiet: bool = False,
    ) -> Evaluation:  # fmt: skip
        """Rank both sides of held-out facts against all entities. Facts that the model learned from are left out.

        Args:
            held_out: Facts, or a split, whose other parts then serve as a filter too.
            part: The part of a split to rank. By default, "test".
            data: More facts to use as evidence, or a split, whose training part is used.
            columns: As for `read`.
            header: As for `read`.
            delimiter: As for `read`.
            encoding: As for `read`.
            device: Where an embedding alone ranks: "cpu", "cuda", or "auto" for a GPU if there is one.
            threads: By default, one for each core.
            quiet: Show no progress.
        """
        if str(device).casefold() == "cuda" and (self._predictor.reranks or data is not None):
            raise InputError(
                "--device cuda acts on an embedding alone, and this model's rules run on the CPU. Leave it out."
            )
        options, hardware = ReadOptions(columns, header, delimiter, encoding), find_device(device)
        database = read_database(held_out, options, familiar=self._predictor.learned.relations)
        given = database.graph(part or ("test" if database.parts else None))
        predictor = self._with(data, options, ["train"]).for_new_graph(database.graph())
        return predictor.evaluate(given, database.graph(), thread_count(threads), quiet, hardware)

    def rules(self) -> pl.DataFrame:
        """Give every path rule and the strongest rules with constants, the most confident first."""
        self._predictor.require_rules("Listing rules")
        table = rule_table(self._predictor.reasoner.evidence.rules, self._predictor.known)
        return table.filter(pl.col("relation").is_in(self._predictor.stated.relations.ids.implode()))

    def vectors(self, of: str = "entities") -> pl.DataFrame:
        """Give a row for each of the "entities" or "relations": `id`, `name`, then the columns v0, v1 and so on.

        A relation's vector is the one that predicts tails.
        """
        if self._predictor.embedded is None:
            raise InputError("A model of rules has no vectors. Train with --model auto, or with an embedding model.")
        graph, embedding = (
            self._predictor.learned_facts,
            self._predictor.embedded.embedding,
        )
        if choose("--of", of, ("entities", "relations")) == "entities":
            names, rows = graph.entities, embedding.entity_rows.numpy()
            if (things := self._predictor.types.things) is not None:
                names, rows = names.take(np.flatnonzero(things)), rows[things]
        else:
            names, rows = graph.relations, embedding.relation_rows[: 2 * len(graph.relations) : 2].numpy()
        numbers = pl.from_numpy(rows, [f"v{k}" for k in range(rows.shape[1])], orient="row")
        return pl.DataFrame({"id": names.ids, "name": names.display()}).hstack(numbers)

    def export(self, what: str, output: PathLike, *, of: str | None = None, force: bool = False) -> None:
        """Write the "vectors" or the "rules" as .csv, .tsv, .txt, .parquet or .json. `force` replaces another file."""
        what = choose("What to export", what, ["vectors", "rules"])
        if what == "rules" and of is not None:
            raise InputError("--of chooses among vectors, and cannot act on rules. Leave it out.")
        write_table(self.rules() if what == "rules" else self.vectors(of or "entities"), as_path(output), force=force)

    def report(
        self, output: PathLike, held_out: Data = None, *, head: str | None = None, relation: str | None = None,
        tail: str | None = None, top: int = 20, title: str | None = None, force: bool = False,
        threads: int | None = None, quiet: bool = False,
    ) -> None:  # fmt: skip
        """Write one self-contained HTML page, with the `top` new facts that `predict` gives, and their evidence.

        With `held_out`, as for `evaluate`, the metrics are on those facts. `force` replaces a file that is no report.
        """
        from relatum.api.fact_reports import report_facts

        query = {"head": head, "relation": relation, "tail": tail}
        report_facts(self, output, held_out, query, top, title, force, threads, quiet)

    def save(self, path: PathLike) -> None:
        """Write the model file, which also holds the facts and their names."""
        self._predictor.save(as_path(path))

    def prepared(self) -> "FactModel":
        """Build the indexes and load the compiled loops now, so that the first query is as quick as the others."""
        if self._predictor.reranker:
            known = self._predictor.stated
            head, relation, _ = known.named(known.facts[np.zeros(1, int)]).row(0)
            self.predict(head=head, relation=relation, top=1, explain=True, include_self=True, threads=1)
        return self

    def __repr__(self) -> str:
        accuracy = f", validation MRR {self.valid.mrr:.3f}" if self.valid else ""
        return f"<FactModel: {self.kind}, {self.facts:,} facts{accuracy}>"

    def _repr_html_(self) -> str:
        return html("fact_parts", "overview", self._predictor, self.valid)

    def _with(self, data: Data, options: ReadOptions, parts: Sequence[str] = ("train", "valid")) -> Predictor:
        """Of a split, only the named parts become evidence."""
        if data is None:
            return self._predictor
        self._predictor.require_rules("--data")
        if not isinstance(data, Database | Graph):
            options = replace(options, earlier=self._predictor.types.tables)
        database = read_database(data, options, familiar=self._predictor.learned.relations)
        graphs = [database.graph(part) for part in parts if part in database.parts]
        graphs = graphs or [database.graph("train" if database.parts else None)]
        return self._predictor.with_facts(database, graphs[0].union(graphs[-1]))
