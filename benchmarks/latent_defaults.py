"""What each setting's features are worth: the cross-validated accuracy of a pruned tree that sees only them."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import relatum
from benchmarks.common import TARGETS, heading, row

SETTINGS = {
    "default": {},
    "--preset reference": {"preset": "reference"},
    "--k saturation --k-max 10": {"k": "saturation", "k_max": 10},
    "--k silhouette --k-max 10": {"k": "silhouette", "k_max": 10},
    "--k all --k-max 20": {"k": "all", "k_max": 20},
    "--k-max 12": {"k_max": 12},
    "--hops 2": {"hops": 2},
    "--alpha 1": {"alpha": 1},
    "--alpha 0.7": {"alpha": 0.7},
    "--interpretation everything,attributes,links": {"interpretations": "everything,attributes,links"},
    "--method plain-spectral": {"method": "plain-spectral"},
    "--method average": {"method": "average"},
    "--method complete": {"method": "complete"},
}
SEEDS = range(4)


def run(arguments):
    heading("Setting", *TARGETS, "Mean", "Features")
    databases = {name: relatum.read(arguments.tables / name) for name in TARGETS}
    for title, wishes in SETTINGS.items():
        results = np.array([[measure(databases[n], t, seed, wishes) for seed in SEEDS] for n, t in TARGETS.items()])
        accuracies, features = 100 * results[:, :, 0].mean(axis=1), results[:, :, 1].mean()
        row(title, *(f"{value:.1f}" for value in (*accuracies, accuracies.mean())), f"{features:.0f}")


def measure(database, target, seed, wishes):
    kind, labels = target.partition(".")[0], database.attribute(target, "target").values
    found = relatum.features(database, target=target, types=kind, pairs=False, seed=seed, quiet=True, **wishes)
    columns = found.memberships(kind).drop("id").to_dummies().to_numpy()
    tree = DecisionTreeClassifier(ccp_alpha=1.6 / len(labels), random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=100 + seed)
    return cross_val_score(tree, columns, labels, cv=folds).mean(), columns.shape[1]
