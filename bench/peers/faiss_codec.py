"""Trains one faiss codec and prints its error, recall@10 and speed as JSON.

Usage: faiss_codec.py TRAIN.npy TEST.npy PQ|OPQ|RQ|PRQ BYTES
"""

import json
import sys
import time

import faiss
import numpy as np

QUERIES = 1000


def factory(kind, size):
    names = {"PQ": f"PQ{size}np", "OPQ": f"OPQ{size},PQ{size}np", "RQ": f"RQ{size}x8", "PRQ": f"PRQ{size // 8}x8x8"}
    return names[kind]


def recall(rows, decoded):
    exact, found = (faiss.knn(rows[:QUERIES], base[QUERIES:], 10)[1] for base in (rows, decoded))
    return float(np.mean([len(set(a) & set(b)) / 10 for a, b in zip(exact, found)]))


def timed(action):
    started = time.perf_counter()
    result = action()
    return result, time.perf_counter() - started


train, test = (np.load(path).astype(np.float32) for path in sys.argv[1:3])
index = faiss.index_factory(train.shape[1], factory(sys.argv[3], int(sys.argv[4])))
_, training = timed(lambda: index.train(train))
codes, encoding = timed(lambda: index.sa_encode(test))
if encoding < 0.5:
    encoding = min(timed(lambda: index.sa_encode(test))[1] for _ in range(5))
decoded = index.sa_decode(codes)
result = {
    "bytes": codes.shape[1],
    "error": float(((decoded - test) ** 2).sum() / ((test - train.mean(0)) ** 2).sum()),
    "recall": recall(test, decoded),
    "trainSeconds": training,
    "encodeRate": len(test) / encoding,
}
print(json.dumps(result))
