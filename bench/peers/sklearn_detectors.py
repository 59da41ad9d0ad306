"""scikit-learn's detectors, for bench/anomaly.ts and bench/all.

Usage: sklearn_detectors.py auc TRAIN.csv TEST.csv SEEDS   prints the ROC-AUC of 5 neighbours and of isolation forest
       sklearn_detectors.py fit TRAIN.csv MODEL             saves an isolation forest
       sklearn_detectors.py score MODEL DATA.csv OUT.csv    CSV to CSV
       sklearn_detectors.py rounds MODEL ROWS.npy           answers bench/all's rounds
A column called `label` is 1 for an anomaly, and is not an input.
"""

import pickle
import sys

import pandas as pd
from sklearn.ensemble import IsolationForest


def auc(train_path, test_path, seeds):
    from sklearn.metrics import roc_auc_score
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    train, test = pd.read_csv(train_path), pd.read_csv(test_path)
    both = pd.get_dummies(pd.concat([train, test]).drop(columns="label"), dtype=float)
    scaler = StandardScaler().fit(both[: len(train)])
    known, unseen = scaler.transform(both[: len(train)]), scaler.transform(both[len(train) :])
    distances = NearestNeighbors(n_neighbors=5).fit(known).kneighbors(unseen)[0].mean(axis=1)
    forests = [IsolationForest(random_state=seed).fit(known) for seed in range(int(seeds))]
    forest_aucs = [roc_auc_score(test.label, -forest.score_samples(unseen)) for forest in forests]
    print(roc_auc_score(test.label, distances), sum(forest_aucs) / len(forest_aucs))


def fit(train_path, model_path):
    forest = IsolationForest(random_state=0, contamination=0.01).fit(pd.read_csv(train_path).drop(columns="label"))
    with open(model_path, "wb") as file:
        pickle.dump(forest, file)


def load(model_path):
    with open(model_path, "rb") as file:
        return pickle.load(file)


def score(model_path, data_path, out_path):
    from joblib import parallel_config

    forest = load(model_path)
    rows = pd.read_csv(data_path).drop(columns="label")
    with parallel_config(backend="threading", n_jobs=-1):
        scores = -forest.decision_function(rows)
    pd.DataFrame({"score": scores, "anomaly": (scores > 0).astype(int)}).to_csv(out_path, index=False)


def rounds(model_path, rows_path):
    import numpy as np
    from described import serve
    from joblib import parallel_config

    forest, rows = load(model_path), np.load(rows_path)
    with parallel_config(backend="threading", n_jobs=-1 if len(rows) > 10_000 else 1):
        serve(lambda: forest.decision_function(rows))


{"auc": auc, "fit": fit, "score": score, "rounds": rounds}[sys.argv[1]](*sys.argv[2:])
