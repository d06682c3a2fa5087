"""The Conformer of `speech train` in PyTorch, under the same names. All that works frame by frame runs on the real
frames alone, as in ragtag, so only attention and the convolutions see padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BANDS = 40
HEADS = 4
MAX_DISTANCE = 16


def glorot(*shape: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(*shape)))


def is_real(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.max())) < lengths[:, None]


class Dropout(nn.Dropout):
    """PyTorch's own draws a double for each value, which took a quarter of an epoch. This gets four from each draw."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        scales = draws[: x.numel()].view(x.shape).float().ge_(self.p * 2**16 - 2**15).mul_(1 / (1 - self.p))
        return x * scales


class Packing:
    """Between [real frames, width] and [batch, longest, width]."""

    def __init__(self, lengths: Tensor) -> None:
        real = is_real(lengths)
        self.shape = real.shape
        self.rows = real.flatten().nonzero()[:, 0]
        self.key_bias = torch.zeros(real.shape).masked_fill(~real, -torch.inf)[:, None, None]
        steps = torch.arange(real.shape[1])
        self.distances = (steps - steps[:, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE

    def pad(self, x: Tensor) -> Tensor:
        return x.new_zeros(self.shape.numel(), x.shape[1]).index_copy(0, self.rows, x).unflatten(0, self.shape)

    def pack(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_select(0, self.rows)


class Subsampling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1_weight, self.conv1_bias = glorot(32, 1, 3, 3), nn.Parameter(torch.zeros(32))
        self.conv2_weight, self.conv2_bias = glorot(32, 32, 3, 3), nn.Parameter(torch.zeros(32))
        self.output_weight, self.output_bias = glorot(width, 32 * BANDS // 4), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, lengths: Tensor, packing: Packing) -> Tensor:
        x = F.conv2d(x[:, None], self.conv1_weight, self.conv1_bias, 2, 1).relu()
        x = x * is_real((lengths + 1) // 2)[:, None, :, None]
        x = F.conv2d(x, self.conv2_weight, self.conv2_bias, 2, 1).relu()
        return F.linear(packing.pack(x.permute(0, 2, 3, 1).flatten(2)), self.output_weight, self.output_bias)


class FeedForward(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(dropout)
        self.linear1, self.linear2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.dropout(self.linear2(self.dropout(F.silu(self.linear1(self.norm(x)))))), alpha=0.5)


class Attention(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.in_proj_weight, self.in_proj_bias = glorot(3 * width, width), nn.Parameter(torch.zeros(3 * width))
        self.relative_keys = glorot(2 * MAX_DISTANCE + 1, width // HEADS)
        self.out_proj = nn.Linear(width, width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        projected = packing.pad(F.linear(x, self.in_proj_weight, self.in_proj_bias))
        q, k, v = projected.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        q = q / q.shape[3] ** 0.5
        by_distance = (q @ self.relative_keys.T).gather(3, packing.distances.expand(*q.shape[:2], -1, -1))
        y = self.dropout((q @ k.mT).add_(by_distance).add_(packing.key_bias).softmax(3)) @ v
        return self.out_proj(packing.pack(y.transpose(1, 2).flatten(2)))


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.ffn1, self.ffn2 = FeedForward(width, dropout), FeedForward(width, dropout)
        self.attention_norm, self.conv_norm, self.final_norm = (nn.LayerNorm(width) for _ in range(3))
        self.self_attn = Attention(width, dropout)
        self.pointwise1, self.pointwise2 = nn.Linear(width, 2 * width), nn.Linear(width, width)
        self.depthwise_conv = nn.Conv1d(width, width, 15, padding=7, groups=width)
        self.batch_norm, self.dropout = nn.BatchNorm1d(width), Dropout(dropout)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        x = self.ffn1(x)
        x = x + self.dropout(self.self_attn(self.attention_norm(x), packing))
        gated = packing.pad(F.glu(self.pointwise1(self.conv_norm(x))))
        mixed = packing.pack(self.depthwise_conv(gated.transpose(1, 2)).transpose(1, 2))
        x = x + self.dropout(self.pointwise2(F.silu(self.batch_norm(mixed))))
        return self.final_norm(self.ffn2(x))


class Conformer(nn.Module):
    def __init__(self, layers: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.subsample = Subsampling(width)
        self.blocks = nn.ModuleList(Block(width, dropout) for _ in range(layers))
        self.output = nn.Linear(width, classes)

    def forward(self, features: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Padded log probabilities from the last layer and from the middle one, and their lengths."""
        lengths = torch.tensor([len(frames) for frames in features])
        steps = (lengths + 3) // 4
        packing = Packing(steps)
        x = middle = self.subsample(nn.utils.rnn.pad_sequence(features, batch_first=True), lengths, packing)
        for number, block in enumerate(self.blocks):
            if number == len(self.blocks) // 2:
                middle = x
            x = block(x, packing)
        return packing.pad(self.output(x).log_softmax(1)), packing.pad(self.output(middle).log_softmax(1)), steps
