"""Times ragtag beside PyTorch, forward and backward, after checking that losses and gradients agree.

usage: compare.py GPU_WORKLOADS cuda|cpu
With cpu, which is a rehearsal, the sizes are small.

PyTorch runs each workload in several ways. "packed" and "padded" are its own layers; "unpadded by hand" keeps a
Transformer's frames packed, as its own layer does not in training, and pads them only for the fused attention.
"""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence

# Ways to compute a loss, of which the first is exact, and the tensors that get gradients.
Peer = tuple[dict[str, Callable[[], Tensor]], list[Tensor]]


def pattern(count: int, scale: float) -> Tensor:
    """The values of workloads.cpp."""
    return (scale * ((torch.arange(count) ** 2 % 10007).double() / 10007 - 0.5)).float()


def blstm(lengths: list[int], units: int, device: str) -> Peer:
    lstm = nn.LSTM(120, units, 2, bidirectional=True)
    for parameter in lstm.parameters():
        parameter.data = pattern(parameter.numel(), 0.1).reshape(parameter.shape)
    lstm.to(device)
    sequences = list(pattern(sum(lengths) * 120, 2).reshape(-1, 120).to(device).split(lengths))
    packed, padded = pack_sequence(sequences, enforce_sorted=False), pad_sequence(sequences)
    ways = {
        "packed": lambda: lstm(packed)[0].data.float().square().mean(),
        "padded": lambda: lstm(padded)[0].float().square().mean(),
    }
    return ways, list(lstm.parameters())


def transformer(lengths: list[int], inner: int, device: str) -> Peer:
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, inner, 0, batch_first=True), 6)
    for parameter in model.parameters():
        parameter.data = pattern(parameter.numel(), 0.1).reshape(parameter.shape)
    model.to(device)
    padded = pad_sequence(list(pattern(sum(lengths) * 256, 2).reshape(-1, 256).split(lengths)), True).to(device)
    padding = (torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]).to(device)
    weights = (~padding)[:, :, None] / (sum(lengths) * 256)

    def loss() -> Tensor:
        return (model(padded, src_key_padding_mask=padding).square() * weights).sum()

    places = (~padding).flatten().nonzero()[:, 0]
    frames = padded.flatten(0, 1)[places]
    visible = ~padding[:, None, None, :]

    def attend(attention: nn.MultiheadAttention, x: Tensor) -> Tensor:
        projected = nn.functional.linear(x, attention.in_proj_weight, attention.in_proj_bias)
        spread = projected.new_zeros(padding.numel(), 3 * 256).index_copy_(0, places, projected)
        queries, keys, values = spread.view(len(lengths), -1, 3, 4, 64).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, visible)
        return attention.out_proj(attended.transpose(1, 2).reshape(-1, 256).index_select(0, places))

    def unpadded_loss() -> Tensor:
        x = frames
        for layer in model.layers:
            x = layer.norm1(x + attend(layer.self_attn, x))
            x = layer.norm2(x + layer.linear2(layer.linear1(x).relu()))
        return x.square().mean()

    return {"padded": loss, "unpadded by hand": unpadded_loss}, list(model.parameters())


def ctc(lengths: list[int], classes: int, device: str) -> Peer:
    sequences = pattern(sum(lengths) * classes, 4).reshape(-1, classes).split(lengths)
    logits = pad_sequence(list(sequences)).to(device).requires_grad_()
    counts = [length // 4 for length in lengths]
    labels = (torch.arange(sum(counts)) * 7 % (classes - 1)).to(device)

    def loss() -> Tensor:
        return nn.functional.ctc_loss(logits.log_softmax(2), labels, tuple(lengths), tuple(counts), classes - 1, "sum")

    return {"padded": loss}, [logits]


def milliseconds(loss: Callable[[], Tensor], leaves: list[Tensor], repeats: int, device: str, mixed: bool) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times = []
    for _ in range(repeats + 1):
        wait()
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16, enabled=mixed and device == "cuda"):
            value = loss()
        torch.autograd.grad(value, leaves)
        wait()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def main() -> int:
    program, device = sys.argv[1:]
    torch.backends.cudnn.allow_tf32 = False  # as ragtag's default
    on_gpu = device == "cuda"
    sequences, repeats = (128, 20) if on_gpu else (4, 1)
    lengths = [20 + 12 * (i % 16) for i in range(sequences)]
    name = torch.cuda.get_device_name() if on_gpu else "a rehearsal on the CPU"
    print(f"| {name} | ragtag's ms (the host's part) | PyTorch {torch.__version__}'s ms (ragtag's speed over it) |")
    agreed = True
    for workload, size in (blstm, 512 if on_gpu else 32), (transformer, 1024 if on_gpu else 32), (ctc, 1000):
        ways, leaves = workload(lengths, size, device)
        loss = next(iter(ways.values()))()
        theirs = [loss.item(), math.hypot(*(g.double().norm().item() for g in torch.autograd.grad(loss, leaves)))]
        for precision in ("float32",) if workload is ctc else ("float32", "bfloat16"):  # CTC has no product
            mixed = precision == "bfloat16"
            command = [program, workload.__name__, str(sequences), str(size), str(repeats), precision]
            *ours, our_time, host_time = map(float, subprocess.check_output(command, text=True).split())
            title = f"| {workload.__name__}, {precision} |"
            if not all(math.isclose(a, b, rel_tol=2e-2 if mixed else 1e-3) for a, b in zip(ours, theirs, strict=True)):
                print(f"{title} the loss and the gradients' norm are {ours} | in float32 they are {theirs} |")
                agreed = False
                continue
            times = {name: milliseconds(way, leaves, repeats, device, mixed) for name, way in ways.items()}
            listed = ", ".join(f"{name} {value:.2f} ({value / our_time:.2f})" for name, value in times.items())
            print(f"{title} {our_time:.2f} ({host_time:.2f}) | {listed} |", flush=True)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
