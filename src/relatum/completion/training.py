"""Training a predictor of any kind: the embedding, the reranker over it, and their validation."""

from dataclasses import replace

from relatum.completion.evaluation import evaluate, ranker_of
from relatum.completion.fitting import Run
from relatum.completion.material import Material
from relatum.completion.predictor import Predictor
from relatum.completion.reranking import Embedded, Reranking
from relatum.embeddings.hardware import serial_torch
from relatum.runtime.blas import serial_blas
from relatum.runtime.errors import InputError


def train_predictor(kind: str, material: Material, run: Run | None, reranking: Reranking, *, resume: bool) -> Predictor:
    """`run` trains the embedding, if the kind has one. Once that has ended an epoch, Ctrl-C gives the best so far."""
    train, valid, threads, quiet = material.train, material.valid, reranking.threads, reranking.quiet
    trained = run.fit(resume=resume) if run else None
    predictor = Predictor(kind, train, valid, material.types, reranking.seed, trained and trained.validated, None)
    fitted, interrupted = None, bool(trained and trained.interrupted)
    with serial_torch(), serial_blas():
        try:
            if not interrupted:
                embedded = Embedded(trained.validated.embedding, run.again) if run and trained else None
                fitted = reranking.fit(train, valid.coded_as(train.entities, train.relations), embedded)
        except KeyboardInterrupt:
            if trained is None:
                raise
            interrupted = True
        if fitted is None and trained is None:
            raise InputError("Rules need at least two facts to learn from. Give a larger graph.")
        predictor = replace(predictor, reranker=fitted and fitted.reranker, interrupted=interrupted)

        if len(valid):
            true, ranker = train.union(valid).union(material.everything), fitted and fitted.ranker
            if fitted:
                valid = valid.where(~fitted.unranked.coded_as(valid.entities, valid.relations).contains(valid.facts))
            ranker = ranker or ranker_of(predictor.scorer(train), threads)
            predictor = replace(predictor, valid=evaluate(ranker, train, valid, true, threads, quiet))
        if interrupted or not (material.own_hold_out and len(valid)):
            return predictor

        whole, reranker = predictor.known, predictor.reranker
        if reranker:
            final = reranking.evidence(whole, reranker.paths.reach)
            reranker = replace(reranker, paths=final.rules.paths, profiles=final.profiles)
        return replace(
            predictor, learned=whole, withheld=whole.none(), embedded=trained and trained.final, reranker=reranker
        )
