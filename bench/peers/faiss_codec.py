"""Trains one faiss codec, and prints a line of JSON for each size: its error, recall@10 and speed.

RQ trains its stages one after another, so it is trained once, and a smaller size takes the first stages.
"""

import argparse
import json
import time

import faiss
import numpy as np

QUERIES = 1000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs=2, help="training and test rows, as .npy")
parser.add_argument("kind", choices=["PQ", "OPQ", "RQ", "PRQ"])
parser.add_argument("sizes", nargs="+", type=int, help="bytes a row")
parser.add_argument("--quick", action="store_true", help="train OPQ for two rounds: only its encoding speed holds")
parser.add_argument("--stages", type=int, help="train this many of RQ's stages, and repeat them: only speeds hold")
given = parser.parse_args()
train, test = (np.load(path).astype(np.float32) for path in given.files)
kind, sizes = given.kind, given.sizes


def untrained(size):
    names = {
        "PQ": f"PQ{size}np",
        "OPQ": f"OPQ{size},PQ{size}np",
        "RQ": f"RQ{size}x8",
        "PRQ": f"PRQ{size // 8}x8x8",
    }
    index = faiss.index_factory(train.shape[1], names[kind])
    if given.quick:
        faiss.downcast_VectorTransform(index.chain.at(0)).niter = 2
    return index


def with_stages(index, size):
    part = untrained(size)
    codebooks = np.resize(faiss.vector_to_array(index.rq.codebooks), size * 256 * train.shape[1])
    faiss.copy_array_to_vector(codebooks, part.rq.codebooks)
    part.is_trained = part.rq.is_trained = True
    return part


def recall(decoded):
    exact, found = (faiss.knn(test[:QUERIES], base[QUERIES:], 10)[1] for base in (test, decoded))
    return float(np.mean([len(set(a) & set(b)) / 10 for a, b in zip(exact, found)]))


def timed(action, *arguments):
    started = time.perf_counter()
    result = action(*arguments)
    return result, time.perf_counter() - started


index = None
for size in sorted(sizes, reverse=True):
    if kind == "RQ" and index:
        index, training = with_stages(index, size), None
    else:
        index = untrained(given.stages or size)
        _, training = timed(index.train, train)
        index = with_stages(index, size) if given.stages else index
    codes, encoding = timed(index.sa_encode, test)
    encoding = min(timed(index.sa_encode, test)[1] for _ in range(5 if encoding < 0.5 else 1))
    decoded = index.sa_decode(codes)
    result = {
        "method": kind,
        "bytes": codes.shape[1],
        "error": float(((decoded - test) ** 2).sum() / ((test - train.mean(0)) ** 2).sum()),
        "recall": recall(decoded),
        "trainSeconds": training,
        "encodeRate": len(test) / encoding,
    }
    print(json.dumps(result), flush=True)
