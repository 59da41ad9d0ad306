"""faiss's quickest codec, PQ, for bench/all.

Usage: faiss_calls.py fit INDEX ROWS.npy BYTES
       faiss_calls.py compress|decompress INDEX IN.npy OUT.npy   a whole command
       faiss_calls.py compress|decompress INDEX ROWS.npy         answers rounds
"""

import sys

import faiss
import numpy as np
from described import serve

job, index_path, rows_path, *rest = sys.argv[1:]
rows = np.load(rows_path)
if job == "fit":
    index = faiss.index_factory(rows.shape[1], f"PQ{rest[0]}np")
    index.train(rows.astype(np.float32))
    faiss.write_index(index, index_path)
    sys.exit()
index = faiss.read_index(index_path)
work = index.sa_encode if job == "compress" else index.sa_decode
if rest:
    np.save(rest[0], work(rows))
else:
    given = rows if job == "compress" else index.sa_encode(rows)
    serve(lambda: work(given))
