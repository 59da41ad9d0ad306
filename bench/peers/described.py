"""What the peers of bench/all share: reading aec's description of a network, and answering rounds."""

import json
import os
import sys
import time

import numpy as np

CACHE = os.path.abspath(".tools/compile-cache")


class Description:
    """See bench/all/description.ts."""

    codebook = contractive = None

    def __init__(self, folder):
        self.folder = folder
        with open(f"{folder}/description.json") as file:
            self.__dict__.update(json.load(file))
        self.is_vae = len(self.heads) == 2
        self.is_probed = bool(self.contractive and self.encoder)

    def tensor(self, name):
        if name not in self.tensors:
            return None
        layout = self.tensors[name]
        values = np.fromfile(f"{self.folder}/{name}", layout["dtype"]).reshape(layout["shape"])
        return values / np.float32(255) if values.dtype == np.uint8 else values

    def check(self, parameters, loss):
        assert parameters == self.parameters, f"{parameters} parameters, and aec has {self.parameters}"
        assert abs(loss / self.loss - 1) < 1e-4, f"the loss is {loss}, and aec's is {self.loss}"


def serve(work, pieces=1):
    """Answers each line of milliseconds with the time of one piece of work, once spinning threads are asleep."""
    for line in sys.stdin:
        started, calls = time.perf_counter(), 0
        while time.perf_counter() - started < float(line) / 1000:
            work()
            calls += 1
        milliseconds = 1000 * (time.perf_counter() - started) / (calls * pieces)
        used = -1
        while time.process_time() - used > 0.002:
            used = time.process_time()
            time.sleep(0.01)
        print(milliseconds, flush=True)
