"""The models of ours/ in PyTorch, with the same names for their parameters.

Sequences of different lengths come packed, as one of [1, frames, features] with their `lengths`, so that PyTorch
computes no padding either. Without `lengths`, each row is a sequence. Images come and go channels-last.
"""

from collections.abc import Callable

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from worker import Job

Lengths = tuple[int, ...] | None


def each_sequence(f: Callable[[Tensor], Tensor], x: Tensor, lengths: Lengths) -> Tensor:
    return f(x) if lengths is None else torch.cat([f(sequence) for sequence in x.split(lengths, 1)], 1)


def self_attention(layer: nn.MultiheadAttention, x: Tensor, lengths: Lengths) -> Tensor:
    def attend(projected: Tensor) -> Tensor:
        shape = (projected.shape[0], -1, layer.num_heads, layer.head_dim)
        queries, keys, values = (part.reshape(shape).transpose(1, 2) for part in projected.split(layer.embed_dim, 2))
        heard = functional.scaled_dot_product_attention(queries, keys, values, scale=layer.head_dim**-0.5)
        return heard.transpose(1, 2).flatten(2)

    return layer.out_proj(
        each_sequence(attend, functional.linear(x, layer.in_proj_weight, layer.in_proj_bias), lengths)
    )


class TransformerLayer(nn.TransformerEncoderLayer):
    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        x = self.norm1(x + self_attention(self.self_attn, x, lengths))
        return self.norm2(x + self.linear2(self.linear1(x).relu_()))


class Transformer(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        sizes = job.number("width"), job.number("heads"), job.number("inner")
        self.layers = nn.ModuleList(TransformerLayer(*sizes) for _ in range(job.number("layers")))

    def forward(self, x: Tensor, lengths: Lengths = None) -> Tensor:
        for layer in self.layers:
            x = layer(x, lengths)
        return x


class FeedForward(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.linear1 = nn.Linear(width, inner)
        self.linear2 = nn.Linear(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.linear2(functional.silu(self.linear1(self.norm(x)))), alpha=0.5)


class ConformerLayer(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        width = job.number("width")
        self.ffn1, self.ffn2 = (FeedForward(width, job.number("inner")) for _ in range(2))
        self.attention_norm, self.conv_norm, self.final_norm = (nn.LayerNorm(width) for _ in range(3))
        self.self_attn = nn.MultiheadAttention(width, job.number("heads"))
        self.pointwise1 = nn.Linear(width, 2 * width)
        self.depthwise_conv = nn.Conv1d(width, width, job.number("kernel"), groups=width)
        self.batch_norm = nn.BatchNorm1d(width)
        self.pointwise2 = nn.Linear(width, width)

    def convolve(self, x: Tensor) -> Tensor:
        """As an image that is one pixel wide, since only images can be channels-last."""
        conv = self.depthwise_conv
        image = x.unsqueeze(2).permute(0, 3, 1, 2)
        padding = (conv.kernel_size[0] // 2, 0)
        y = functional.conv2d(image, conv.weight.unsqueeze(3), conv.bias, padding=padding, groups=conv.groups)
        return y.permute(0, 2, 3, 1).flatten(2)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        x = self.ffn1(x)
        x = x + self_attention(self.self_attn, self.attention_norm(x), lengths)
        convolved = each_sequence(self.convolve, functional.glu(self.pointwise1(self.conv_norm(x))), lengths)
        x = x + self.pointwise2(functional.silu(self.batch_norm(convolved.flatten(0, 1)))).view_as(x)
        return self.final_norm(self.ffn2(x))


class Subsampling(nn.Module):
    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, width, 3, 2, 1).to(memory_format=torch.channels_last)
        self.conv2 = nn.Conv2d(width, width, 3, 2, 1).to(memory_format=torch.channels_last)
        self.output = nn.Linear(width * -(-bands // 4), width)

    def convolve(self, x: Tensor) -> Tensor:
        image = x.unsqueeze(3).permute(0, 3, 1, 2)
        return self.conv2(self.conv1(image).relu_()).relu_().permute(0, 2, 3, 1).flatten(2)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        return self.output(each_sequence(self.convolve, x, lengths))


class Conformer(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.front = Subsampling(job.number("bands"), job.number("width"))
        self.layers = nn.ModuleList(ConformerLayer(job) for _ in range(job.number("layers")))

    def forward(self, features: Tensor, lengths: Lengths = None) -> Tensor:
        x = self.front(features, lengths)
        x = x.to(features.dtype)  # as every layer's input is under autocast, so that one compiled layer serves all
        steps = None if lengths is None else tuple(-(-length // 4) for length in lengths)
        for layer in self.layers:
            x = layer(x, steps)
        return x


class Conv(nn.Conv2d):
    def __init__(self, job: Job) -> None:
        super().__init__(job.number("inputs"), job.number("outputs"), 3, job.number("stride"), 1)
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 3, 1, 2)).relu_().permute(0, 2, 3, 1)


class ResNetUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm_after: nn.Module = nn.BatchNorm2d(outputs)

    def fold(self) -> None:
        """For inference: takes the batch norm into the weights."""
        self.conv = nn.utils.fuse_conv_bn_eval(self.conv, self.norm_after)
        self.norm_after = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.norm_after(self.conv(x))


class ResNetBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.units = nn.ModuleList([ResNetUnit(inputs, outputs, 3, stride), ResNetUnit(outputs, outputs, 3)])
        self.shortcut = ResNetUnit(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.units[1](self.units[0](x).relu_()).add_(self.shortcut(x)).relu_()


class ResNet(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        channels = [job.number("outputs") // share for share in (8, 8, 8, 4, 4, 2, 2, 1, 1)]
        first = ResNetUnit(job.number("inputs"), channels[0], 7, 2)
        blocks = nn.Sequential(*map(ResNetBlock, channels, channels[1:]))
        self.body = nn.ModuleDict({"first": first, "blocks": blocks})
        self.output = nn.Linear(channels[-1], job.number("classes"))
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.body.first(x.permute(0, 3, 1, 2)).relu_(), 3, 2, 1)
        return self.output(self.body.blocks(x).mean((2, 3)))


class Effect(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rec = nn.LSTM(1, 40)
        self.lin = nn.Linear(40, 1)

    def forward(self, x: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        y, state = self.rec(x, (hidden, cell))
        return self.lin(y), *state


def loaded(job: Job, model: nn.Module) -> nn.Module:
    """The model with ragtag's weights, in the job's mode."""
    weights = load_file(job.folder / "model.safetensors")
    for name in [name for name in weights if name.startswith("front.")]:
        weights[name.replace("_", ".")] = weights.pop(name)
    counters = {name: value for name, value in model.state_dict().items() if name.endswith("num_batches_tracked")}
    model.load_state_dict(counters | weights)
    return model.train(job.trains)
