"""Times ragtag beside PyTorch, forward and backward, after checking that losses and gradients agree.

usage: compare.py GPU_WORKLOADS cuda|cpu
With cpu, which is a rehearsal, the sizes are small.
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
    ways = {"packed": lambda: lstm(packed)[0].data.square().mean(), "padded": lambda: lstm(padded)[0].square().mean()}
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

    return {"padded": loss}, list(model.parameters())


def ctc(lengths: list[int], classes: int, device: str) -> Peer:
    sequences = pattern(sum(lengths) * classes, 4).reshape(-1, classes).split(lengths)
    logits = pad_sequence(list(sequences)).to(device).requires_grad_()
    counts = [length // 4 for length in lengths]
    labels = (torch.arange(sum(counts)) * 7 % (classes - 1)).to(device)

    def loss() -> Tensor:
        return nn.functional.ctc_loss(logits.log_softmax(2), labels, tuple(lengths), tuple(counts), classes - 1, "sum")

    return {"padded": loss}, [logits]


def milliseconds(loss: Callable[[], Tensor], leaves: list[Tensor], repeats: int, device: str) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times = []
    for _ in range(repeats + 1):
        wait()
        start = time.perf_counter()
        torch.autograd.grad(loss(), leaves)
        wait()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def main() -> int:
    program, device = sys.argv[1:]
    torch.backends.cudnn.allow_tf32 = False  # as ragtag's default
    on_gpu = device == "cuda"
    sequences, repeats = (128, 20) if on_gpu else (16, 3)
    lengths = [20 + 12 * (i % 16) for i in range(sequences)]
    print(f"{torch.cuda.get_device_name() if on_gpu else 'Rehearsal on the CPU'}, PyTorch {torch.__version__}")
    print("| workload | ragtag ms | PyTorch ms | ragtag's speed over the fastest |\n| --- | --- | --- | --- |")
    agreed = True
    for workload, size in (blstm, 512 if on_gpu else 32), (transformer, 1024 if on_gpu else 32), (ctc, 1000):
        command = [program, workload.__name__, str(sequences), str(size), str(repeats)]
        *ours, our_time = map(float, subprocess.check_output(command, text=True).split())
        ways, leaves = workload(lengths, size, device)
        loss = next(iter(ways.values()))()
        theirs = [loss.item(), math.hypot(*(g.double().norm().item() for g in torch.autograd.grad(loss, leaves)))]
        if not all(math.isclose(a, b, rel_tol=1e-3) for a, b in zip(ours, theirs, strict=True)):
            print(f"{workload.__name__}: the loss and gradient norm are {ours}, but PyTorch gives {theirs}")
            agreed = False
            continue
        times = {name: milliseconds(way, leaves, repeats, device) for name, way in ways.items()}
        listed = ", ".join(f"{value:.2f} {name}" for name, value in times.items())
        title = f"{workload.__name__}, {sequences} sequences, size {size}"
        print(f"| {title} | {our_time:.2f} | {listed} | {min(times.values()) / our_time:.2f} |")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
