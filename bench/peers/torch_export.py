"""Exports a described network from PyTorch, with aec's inputs and outputs. Usage: torch_export.py FOLDER"""

import sys

import torch
from described import Description
from torch_network import Network, channels_first


class Encoder(Network):
    def forward(self, x):
        features = self.encoder(x.flatten(1) if is_dense else channels_first(x))
        return tuple(head(features) for head in self.heads)


class Decoder(Network):
    def forward(self, z):
        y = torch.sigmoid(self.decoder(z))
        return y.permute(0, 2, 3, 1) if y.dim() == 4 and y.shape[1] > 1 else y.reshape(-1, *row)


description = Description(sys.argv[1])
is_dense, row = description.encoder[0]["kind"] == "dense", description.encoder[0]["input"]
for module, shape in ((Encoder, row), (Decoder, description.heads[0]["output"])):
    path, axes = f"{description.folder}/{module.__name__.lower()}.onnx", {"input": {0: "batch"}}
    network = module(description, channels_last=is_dense).eval()
    torch.onnx.export(network, torch.zeros(2, *shape), path, input_names=["input"], dynamic_axes=axes, dynamo=False)
