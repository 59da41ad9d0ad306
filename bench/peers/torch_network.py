"""A described network in PyTorch."""

import torch
from torch import nn
from torch.nn import functional as F

ACTIVATIONS = {"linear": lambda x: x, "relu": torch.relu_, "sigmoid": torch.sigmoid, "silu": F.silu}
DEAD_SHARE = 0.03


def channels_first(x):
    return x.permute(0, 3, 1, 2) if x.dim() == 4 else x


class Layer(nn.Module):
    """Dense weights are put in the order in which feature maps lie in memory, so that flattening is free."""

    def __init__(self, layer, description, channels_last, earlier):
        super().__init__()
        self.kind, self.input, self.output = layer["kind"], layer["input"], layer["output"]
        self.activation, self.channels_last, self.tied = ACTIVATIONS[layer["activation"]], channels_last, False
        weight, bias = (description.tensor(f"{layer['name']}.{part}") for part in ("weight", "bias"))
        bias = torch.from_numpy(bias)
        if "tiedTo" in layer:
            self.weight, self.tied = earlier[layer["tiedTo"]].weight, True
        elif self.kind == "dense":
            weight = torch.from_numpy(weight)[self.order(self.input)][:, self.order(self.output)]
            self.weight = nn.Parameter(weight.T.contiguous())
        else:
            layout = torch.channels_last if channels_last else torch.contiguous_format
            self.weight = nn.Parameter(torch.from_numpy(weight).permute(3, 2, 0, 1).clone(memory_format=layout))
            self.window = layer["stride"], layer["padding"]
        self.bias = nn.Parameter(bias[self.order(self.output)] if self.kind == "dense" else bias)
        earlier[layer["name"]] = self

    def order(self, shape):
        positions = torch.arange(torch.Size(shape).numel()).view(1, *shape)
        return (positions if self.channels_last else channels_first(positions)).flatten()

    def forward(self, x):
        if self.kind != "dense":
            convolve = F.conv2d if self.kind == "conv" else F.conv_transpose2d
            return self.activation(convolve(x, self.weight, self.bias, *self.window))
        if x.dim() == 4:
            x = (x.permute(0, 2, 3, 1) if self.channels_last else x).flatten(1)
        y = self.activation(F.linear(x, self.weight.T if self.tied else self.weight, self.bias))
        if len(self.output) == 1:
            return y
        height, width, channels = self.output
        if self.channels_last:
            return channels_first(y.view(-1, height, width, channels))
        return y.view(-1, channels, height, width)


class Network(nn.Module):
    def __init__(self, description, channels_last=False):
        super().__init__()
        self.description, earlier = description, {}
        self.encoder, self.heads, self.decoder = (
            nn.Sequential(*(Layer(layer, description, channels_last, earlier) for layer in layers))
            for layers in (description.encoder, description.heads, description.decoder)
        )
        if description.codebook:
            self.register_buffer("entries", torch.from_numpy(description.tensor("entries")))
            self.register_buffer("use", torch.full((len(self.entries), 1), 1.2 * DEAD_SHARE))

    def code(self, x):
        return self.heads[0](self.encoder(x))

    def snap(self, code):
        """The nearest entries. Each entry follows the mean of its vectors, and a dead one restarts."""
        maps = code.detach().permute(0, 2, 3, 1)
        vectors, entries, decay = maps.flatten(0, 2), self.entries, self.description.codebook["decay"]
        codes = torch.addmm(-0.5 * entries.square().sum(1), vectors, entries.T).max(1).indices
        snapped = entries[codes]
        counts = torch.zeros(len(entries)).index_add_(0, codes, torch.ones(len(codes)))[:, None]
        sums = torch.zeros_like(entries).index_add_(0, codes, vectors)
        gain = (1 - decay) * len(entries) / len(vectors)
        use = decay * self.use + gain * counts
        dead, picks = use < DEAD_SHARE, torch.randint(len(vectors), (len(entries),))
        entries.copy_(torch.where(dead, vectors[picks], entries + (sums - counts * entries) * gain / use))
        self.use.copy_(torch.where(dead, 1.2 * DEAD_SHARE, use))
        return channels_first(snapped.view(maps.shape))

    def probed(self, x, signs):
        """The code, and |v'J|^2 for random signs v. torch.compile has no double backward, but traces torch.func."""
        if torch.compiler.is_compiling():
            code, pull_back = torch.func.vjp(self.code, x)
            return code, pull_back(signs)[0].square().sum()
        x = x.detach().requires_grad_()
        code = self.code(x)
        return code, torch.autograd.grad(code, x, signs, create_graph=True)[0].square().sum()

    def forward(self, x, noise):
        """The loss."""
        described, extra = self.description, 0
        if described.is_vae:
            features = self.encoder(x)
            mean, log_var = self.heads[0](features), self.heads[1](features)
            z = mean + noise * (0.5 * log_var).exp()
            extra = 0.5 * (mean.square() + log_var.exp() - log_var - 1).sum()
        elif described.is_probed:
            z, norm = self.probed(x, (noise - 0.5).sign())
            extra = described.contractive * norm
        else:
            z = self.code(x)
        if described.contractive and not described.is_probed:
            extra = described.contractive * ((z * (1 - z)).square().sum(0) @ self.heads[0].weight.square().sum(1))
        if described.codebook:
            snapped = self.snap(z)
            extra = described.codebook["commitment"] * F.mse_loss(z, snapped, reduction="sum")
            z = z + (snapped - z).detach()
        error = F.binary_cross_entropy_with_logits if described.likelihood == "bernoulli" else F.mse_loss
        return (error(self.decoder(z), x, reduction="sum") + extra) / len(x)
