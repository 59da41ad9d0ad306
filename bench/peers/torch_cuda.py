"""The peer for bench/devices: a described network on CUDA, with its data on the device. Usage: torch_cuda.py FOLDER

Prints the milliseconds of a stock training step, of one replayed as a CUDA graph with fused Adam, and of encoding
and decoding 1,024 rows from the host and back.
"""

import json
import sys
import time

import torch
from described import Description
from torch_network import Network, channels_first

ROWS = 1024

description = Description(sys.argv[1])
host_rows = channels_first(torch.from_numpy(description.tensor("rows")))
rows = host_rows.cuda()
noise = description.tensor("noise")
noise = None if noise is None else torch.from_numpy(noise).cuda()
stock, tuned = (Network(description, channels_last).cuda() for channels_last in (False, True))
if description.codebook:
    torch.set_default_device("cuda")


def milliseconds(work):
    for seconds in (0.1, 0.5):
        started, calls = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            work()
            calls += 1
        torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - started) / calls


def stepper(network, **options):
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, **options)
    draw = torch.randn_like if description.is_vae else torch.rand_like

    def step():
        optimiser.zero_grad()
        batch = rows[torch.randint(len(rows), (description.batchSize,), device="cuda")]
        network(batch, None if noise is None else draw(noise)).backward()
        optimiser.step()

    step()
    return step


def replayed(network):
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        step = stepper(network, fused=True, capturable=True)
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay


times = {"step, stock": milliseconds(stepper(stock)), "step, CUDA graph": milliseconds(replayed(tuned))}
with torch.inference_mode():
    x = host_rows[:ROWS]
    z = tuned.code(x.cuda()).cpu()
    times[f"encode {ROWS} rows"] = milliseconds(lambda: tuned.code(x.cuda()).cpu())
    times[f"decode {ROWS} rows"] = milliseconds(lambda: tuned.decoder(z.cuda()).sigmoid().cpu())
    times["decode 1 row"] = milliseconds(lambda: tuned.decoder(z[:1].cuda()).sigmoid().cpu())
print(json.dumps(times))
