"""Training a predictor of any kind: the embedding, the reranker over it, and their validation."""

from dataclasses import replace

import torch

from relatum.completion.evaluation import evaluate, ranker_of
from relatum.completion.fitting import Run, Trained
from relatum.completion.material import Material
from relatum.completion.predictor import Predictor
from relatum.completion.reranking import Embedded, Fitted, Reranking
from relatum.embeddings.hardware import CPU, serial_torch
from relatum.runtime import interrupts
from relatum.runtime.blas import serial_blas
from relatum.runtime.errors import InputError


def train_predictor(
    kind: str, material: Material, run: Run | None, trained: Trained | None, reranking: Reranking
) -> Predictor:
    """`run` has `trained` the embedding, if the kind has one. Ctrl-C then gives that alone."""
    train, valid = material.train, material.valid
    predictor = Predictor(kind, train, valid, material.types, reranking.seed, trained and trained.validated, None)
    with serial_torch(), serial_blas():
        if trained and trained.interrupted:
            return replace(_validated(predictor, None, material, reranking, CPU), interrupted=True)
        try:
            with interrupts.deferred():
                embedded = Embedded(trained.validated.embedding, run.again) if run and trained else None
                fitted = reranking.fit(train, valid.coded_as(train.entities, train.relations), embedded)
                if fitted is None and trained is None:
                    raise InputError("Rules need at least two facts to learn from. Give a larger graph.")
                predictor = replace(predictor, reranker=fitted and fitted.reranker)
                predictor = _validated(predictor, fitted, material, reranking, run.ranking_device if run else CPU)
                if material.own_hold_out and len(valid):
                    predictor = replace(_with_all_facts(predictor, reranking), embedded=trained and trained.final)
        except KeyboardInterrupt:
            if trained is None:
                raise
            return replace(predictor, interrupted=True)
    return predictor


def _validated(
    predictor: Predictor, fitted: Fitted | None, material: Material, reranking: Reranking, device: torch.device
) -> Predictor:
    train, valid, threads = material.train, material.valid, reranking.threads
    if not len(valid):
        return predictor
    true = train.union(valid).union(material.test)
    if fitted:
        valid = valid.where(~fitted.unranked.coded_as(valid.entities, valid.relations).contains(valid.facts))
    ranker = fitted.ranker if fitted and fitted.ranker else ranker_of(predictor.scorer(train), threads, device)
    return replace(predictor, valid=evaluate(ranker, train, valid, true, threads, reranking.quiet))


def _with_all_facts(predictor: Predictor, reranking: Reranking) -> Predictor:
    whole, reranker = predictor.known, predictor.reranker
    if reranker:
        final = reranking.evidence(whole, (reranker.paths, reranker.profiles))
        reranker = replace(reranker, paths=final.rules.paths, profiles=final.profiles)
    return replace(predictor, learned=whole, withheld=whole.none(), reranker=reranker)
