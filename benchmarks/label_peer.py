"""Deep feature synthesis and LightGBM, on one thread. It prints its CPU seconds and accuracy as JSON.

featuretools needs older libraries than relatum does, so this runs under a Python of its own and imports no relatum:
    python label_peer.py TABLES FOLDS TARGET SCHEMA_JSON
"""

import json
import logging
import sys
import time
import warnings

warnings.simplefilter("ignore")

import featuretools  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from lightgbm import LGBMClassifier  # noqa: E402


def measure(folder, folds_file, target, schema):
    table, column = target.split(".")
    frames = {name: pd.read_csv(f"{folder}/{name}.csv") for name in schema}
    labels = frames[table].set_index("id")[column]
    frames[table] = frames[table].drop(columns=column)
    entities = featuretools.EntitySet()
    for name, frame in frames.items():
        kinds = {c: "Categorical" for c, kind in schema[name]["columns"].items() if kind == "category" and c in frame}
        entities.add_dataframe(frame, name, "id", make_index="id" not in frame, logical_types=kinds)
    for name, about in schema.items():
        for link, parent in about["links"].items():
            entities.add_relationship(parent, "id", name, link)
    matrix, features = featuretools.dfs(entityset=entities, target_dataframe_name=table, max_depth=2)
    matrix, _ = featuretools.encode_features(matrix, features, top_n=30)
    rows = matrix.loc[labels.index].select_dtypes(["number", "bool", "boolean"]).astype(float).to_numpy()
    folds, labels = pd.read_csv(folds_file).set_index("id")["fold"].loc[labels.index].to_numpy(), labels.to_numpy()
    scores = []
    for fold in np.unique(folds):
        model = LGBMClassifier(random_state=0, n_jobs=1, verbose=-1).fit(rows[folds != fold], labels[folds != fold])
        scores.append(np.mean(model.predict(rows[folds == fold]) == labels[folds == fold]))
    return float(np.mean(scores))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for _ in range(2):  # the first run loads what is imported late
        began = time.process_time()
        accuracy = measure(*sys.argv[1:4], json.loads(sys.argv[4]))
        results = {"seconds": time.process_time() - began, "accuracy": accuracy}
    print(json.dumps(results))
