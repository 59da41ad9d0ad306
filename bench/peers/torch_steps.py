"""Training steps of a described network, with the data in one tensor. Usage: torch_steps.py FOLDER stock|fused|compiled

Past "stock" come fused Adam, channels-last maps, flushed denormals and, for a small network, one thread.
"""

import os
import sys

import torch
from described import CACHE, Description, serve
from torch_network import Network, channels_first

SMALL = 50_000

description, setting = Description(sys.argv[1]), sys.argv[2]
tuned = setting != "stock"
os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{CACHE}/torch"
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
torch.set_flush_denormal(tuned)
if tuned and description.parameters < SMALL:
    torch.set_num_threads(1)

network = Network(description, channels_last=tuned)
rows = channels_first(torch.from_numpy(description.tensor("rows")))
rows = rows if tuned else rows.contiguous()
noise = torch.from_numpy(description.tensor("noise")) if description.is_vae or description.is_probed else None
loss = network(rows[: description.batchSize], noise).item()
description.check(sum(parameter.numel() for parameter in network.parameters()), loss)

optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, fused=tuned or None)
loss_of = torch.compile(network, fullgraph=True, dynamic=False) if setting == "compiled" else network
draw = torch.randn_like if description.is_vae else torch.rand_like


def batches():
    while True:
        yield from torch.randperm(len(rows)).split(description.batchSize)[:-1]


def step():
    optimiser.zero_grad()
    loss_of(rows[next(order)], None if noise is None else draw(noise)).backward()
    optimiser.step()


order = batches()
step()
serve(step)
