"""ComplEx in PyKEEN, TorchKGE and PyTorch Geometric, each set up as well as we could find.

Each class has `train(tick)`, which calls `tick()` after every step until that raises; `embedding()`, its weights in
relatum's form, so that one ranker judges them all; and `rank(facts, batch)`, its own evaluation.
"""

import logging
import warnings

import torch
import torch_geometric.nn
import torchkge
from pykeen.evaluation import LCWAEvaluationLoop, RankBasedEvaluator
from pykeen.models import ComplEx as PyKEENComplEx
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
from pykeen.training.callbacks import TrainingCallback
from pykeen.triples import CoreTriplesFactory
from torchkge.models import ComplExModel
from torchkge.sampling import UniformNegativeSampler
from torchkge.utils import LogisticLoss

from benchmarks.common import tensor
from relatum.embeddings.embedding import Embedding
from relatum.embeddings.models import MODELS

warnings.filterwarnings("ignore", ".*pin_memory")
logging.getLogger("pykeen").setLevel(logging.ERROR)
logging.getLogger("torch_max_mem").setLevel(logging.ERROR)


def as_embedding(entities, relations, reciprocal=False):
    """Take complex tables. Without reciprocal relations, a head query uses the relation's conjugate."""
    if not reciprocal:
        relations = torch.stack([relations, relations.conj()], 1).flatten(0, 1)
    return Embedding(MODELS["ComplEx"], *(torch.view_as_real(t.detach()).flatten(1) for t in (entities, relations)))


class PyKEEN:
    """With opt_einsum installed, as here, its scores against all entities become one matrix product."""

    def __init__(self, split, dim, negatives=None, rate=0.1, batch=1024):
        self.split, self.negatives, self.rate, self.batch = split, negatives, rate, batch
        self.facts = self.factory(tensor(split.train), create_inverse_triples=True)
        start = {f"{kind}_initializer": lambda rows: rows.normal_(0, 0.01) for kind in ("entity", "relation")}
        self.model = PyKEENComplEx(
            triples_factory=self.facts,
            embedding_dim=dim // 2,
            loss="crossentropy",
            regularizer=None,
            random_seed=0,
            **start,
        )

    def true_facts(self):
        return [tensor(part) for part in (self.split.train, self.split.valid, self.split.test)]

    def factory(self, facts, **options):
        return CoreTriplesFactory.create(facts, self.split.entities, self.split.relations, **options)

    def train(self, tick):
        class Tick(TrainingCallback):
            def post_batch(self, *_, **__):
                tick()

        common = {
            "model": self.model,
            "triples_factory": self.facts,
            "optimizer": "adagrad",
            "optimizer_kwargs": {"lr": self.rate},
            "automatic_memory_optimization": False,
        }
        if self.negatives:
            loop = SLCWATrainingLoop(
                **common, negative_sampler_kwargs={"num_negs_per_pos": self.negatives, "corruption_scheme": ["tail"]}
            )
        else:
            loop = LCWATrainingLoop(**common)
        loop.train(
            self.facts, num_epochs=10_000, batch_size=self.batch, use_tqdm=False, callbacks=Tick(), pin_memory=False
        )

    def embedding(self):
        tables = self.model.entity_representations[0], self.model.relation_representations[0]
        return as_embedding(*(table(None) for table in tables), reciprocal=True)

    def rank(self, facts, batch):
        RankBasedEvaluator().evaluate(
            self.model,
            facts,
            batch_size=batch,
            additional_filter_triples=self.true_facts(),
            use_tqdm=False,
            do_time_consuming_checks=False,
        )


class PyKEENLoop(PyKEEN):
    """PyKEEN's other way to evaluate, which indexes the filter first."""

    def rank(self, facts, batch):
        loop = LCWAEvaluationLoop(
            model=self.model, triples_factory=self.factory(facts), additional_filter_triples=self.true_facts()
        )
        loop.evaluate(batch_size=batch, use_tqdm=False)


class TorchKGE:
    def __init__(self, split, dim, negatives=1, rate=0.1, batch=8192):
        torch.manual_seed(0)
        self.split, self.negatives, self.rate, self.batch = split, negatives, rate, batch
        self.model = ComplExModel(dim // 2, split.entities, split.relations)
        self.everything = self.graph(tensor(split.everything))

    def graph(self, facts, **filters):
        numbering = {
            name: {i: i for i in range(n)}
            for name, n in (("ent2ix", self.split.entities), ("rel2ix", self.split.relations))
        }
        return torchkge.KnowledgeGraph(
            kg=dict(zip(("heads", "relations", "tails"), facts.T, strict=True)), **numbering, **filters
        )

    def train(self, tick):
        sampler, loss = UniformNegativeSampler(self.everything, n_neg=self.negatives), LogisticLoss()

        def batch_loss(heads, relations, tails):
            return loss(*self.model(heads, tails, relations, *sampler.corrupt_batch(heads, tails, relations)))

        descend(self, batch_loss, tick)

    def embedding(self):
        parts = self.model.get_embeddings()
        return as_embedding(torch.complex(*parts[:2]), torch.complex(*parts[2:]))

    def rank(self, facts, batch):
        filters = {name: getattr(self.everything, name) for name in ("dict_of_heads", "dict_of_tails", "dict_of_rels")}
        with torch.no_grad():
            torchkge.LinkPredictionEvaluator(self.model, self.graph(facts, **filters)).evaluate(batch, verbose=False)


class Geometric:
    def __init__(self, split, dim, rate=0.1, batch=8192):
        torch.manual_seed(0)
        self.split, self.rate, self.batch = split, rate, batch
        self.model = torch_geometric.nn.ComplEx(split.entities, split.relations, dim // 2)

    def train(self, tick):
        descend(self, lambda *batch: self.model.loss(*batch) * len(batch[0]), tick)

    def embedding(self):
        model = self.model
        pairs = (model.node_emb, model.node_emb_im), (model.rel_emb, model.rel_emb_im)
        return as_embedding(*(torch.complex(real.weight, imaginary.weight) for real, imaginary in pairs))

    def rank(self, facts, batch):
        """It ranks tails only, unfiltered. Twice the facts stands for both sides."""
        self.model.test(*torch.cat([facts, facts.flip(1)]).T, batch_size=batch, log=False)


def descend(peer, loss, tick):
    """These two libraries leave the loop to the user. Slicing a shuffled tensor is faster than their loaders."""
    facts = tensor(peer.split.train)
    optimiser = torch.optim.Adagrad(peer.model.parameters(), peer.rate, fused=True)
    while True:
        for batch in facts[torch.randperm(len(facts))].split(peer.batch):
            optimiser.zero_grad()
            loss(*batch.T).backward()
            optimiser.step()
            tick()
