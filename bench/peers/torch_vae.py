"""The peer for bench/compile.ts: the 784-400-20 VAE in stock PyTorch, trained for 10 epochs and exported.

It is as quick as stock PyTorch gets: the data is one tensor in memory, with no DataLoader, and the export uses
the TorchScript exporter, which starts seconds sooner than the default one.

Usage: torch_vae.py TRAIN.gz TEST.gz OUT_DIR   Prints the test -ELBO, and the seconds that measuring it took.
"""

import gzip
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def images(path):
    with gzip.open(path) as file:
        pixels = np.frombuffer(file.read(), np.uint8, offset=16)
    return torch.from_numpy(pixels.reshape(-1, 784).astype(np.float32)).div_(255)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.mean, self.log_var = nn.Linear(784, 400), nn.Linear(400, 20), nn.Linear(400, 20)

    def forward(self, x):
        h = F.relu(self.hidden(x))
        return self.mean(h), self.log_var(h)


def negative_elbo(x):
    mean, log_var = encoder(x)
    logits = decoder(mean + torch.randn_like(mean) * (0.5 * log_var).exp())
    kl = 0.5 * (mean.square() + log_var.exp() - log_var - 1).sum()
    return (F.binary_cross_entropy_with_logits(logits, x, reduction="sum") + kl) / len(x)


train_path, test_path, out = sys.argv[1:4]
torch.manual_seed(0)
data = images(train_path)
encoder = Encoder()
decoder = nn.Sequential(nn.Linear(20, 400), nn.ReLU(), nn.Linear(400, 784))
optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-3)
for _ in range(10):
    for rows in torch.randperm(len(data)).split(128):
        optimiser.zero_grad()
        negative_elbo(data[rows]).backward()
        optimiser.step()

graphs = {"encoder": (encoder, 784), "decoder": (nn.Sequential(decoder, nn.Sigmoid()), 20)}
for name, (module, width) in graphs.items():
    axes = {"input": {0: "batch"}}
    path = f"{out}/{name}.onnx"
    torch.onnx.export(module, torch.zeros(1, width), path, input_names=["input"], dynamic_axes=axes, dynamo=False)

started = time.perf_counter()
with torch.no_grad():
    print(negative_elbo(images(test_path)).item(), time.perf_counter() - started)
