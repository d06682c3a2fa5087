"""The workloads of ours.cpp in PyTorch and ONNX Runtime. Each writes its result, and returns the work to time."""

from collections.abc import Callable

import numpy as np
import torch
from pretrained import onnx_session
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils import rnn
from worker import LENGTHS, Job

Work = Callable[[], object]


def prepare(job: Job, model: nn.Module | None = None) -> Tensor:
    torch.set_num_threads(job.threads)
    torch.set_flush_denormal(True)
    if model is not None:
        model.load_state_dict(load_file(job.folder / "model.safetensors"))
    return torch.from_numpy(job.read("x")).clone()


def sequences_of(x: Tensor) -> list[Tensor]:
    return list(x.reshape(sum(LENGTHS), -1).split(LENGTHS))


def unpadded(y: Tensor) -> Tensor:
    return torch.cat([sequence[:length] for sequence, length in zip(y, LENGTHS, strict=True)]).detach()


def blstm(job: Job) -> Work:
    first, second = nn.LSTM(120, 128, bidirectional=True), nn.LSTM(256, 128, bidirectional=True)
    model = nn.ModuleDict({"first": first, "second": second})
    padded = job.contestant.endswith("padded")
    x = (rnn.pad_sequence if padded else rnn.pack_sequence)(sequences_of(prepare(job, model)))

    def work() -> Tensor:
        model.zero_grad()
        y = second(first(x)[0])[0]
        (y if padded else y.data).square().sum().backward()
        return y

    if padded:  # the backward direction reads the padding, so only the longest sequence can agree
        job.write_result(work()[:, 0].detach().numpy())
    else:
        job.write_result(unpadded(rnn.pad_packed_sequence(work(), True)[0]).numpy(), first.weight_ih_l0.grad.numpy())
    return work


def transformer(job: Job) -> tuple[nn.Module, list[Tensor], Tensor, Tensor]:
    """The model, the sequences, the padded batch, and where its padding is."""
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True), 6)
    sequences = sequences_of(prepare(job, model))
    padding = torch.arange(max(LENGTHS)) >= torch.tensor(LENGTHS)[:, None]
    return model, sequences, rnn.pad_sequence(sequences, True), padding


def transformer_train(job: Job) -> Work:
    model, sequences, padded, padding = transformer(job)

    def work() -> list[Tensor]:
        model.zero_grad()
        if job.contestant.endswith("padded"):
            y = model(padded, src_key_padding_mask=padding)
            (y * padded).sum().backward()
            return list(y)
        results = []
        for x in sequences:
            results.append(model(x[None])[0])
            (results[-1] * x).sum().backward()
        return results

    job.write_result(unpadded(work()).numpy(), model.layers[0].self_attn.in_proj_weight.grad.numpy())
    return work


def transformer_infer(job: Job) -> Work:
    model, sequences, padded, padding = transformer(job)
    model.eval()
    if job.contestant == "ONNX Runtime":
        path, varying = job.folder / "model.onnx", ({1: torch.export.Dim("time")},)
        if not path.exists():
            torch.onnx.export(
                model, (sequences[0][None],), path, input_names=["x"], dynamic_shapes=varying, verbose=False
            )
        session, inputs = onnx_session(path, job.threads), [{"x": x[None].numpy()} for x in sequences]
        job.write_result(*(session.run(None, x)[0] for x in inputs))
        return lambda: [session.run(None, x) for x in inputs]

    def work() -> Tensor:
        with torch.inference_mode():
            if job.contestant.endswith("nested"):
                return model(padded, src_key_padding_mask=padding)
            return [model(x[None])[0] for x in sequences]

    job.write_result(unpadded(work()).numpy())
    return work


def ctc(job: Job) -> Work:
    logits = rnn.pad_sequence(sequences_of(prepare(job))).requires_grad_()
    labels, counts = torch.from_numpy(job.read("labels")).long(), [length // 4 for length in LENGTHS]

    def work() -> Tensor:
        logits.grad = None
        loss = nn.functional.ctc_loss(logits.log_softmax(2), labels, LENGTHS, counts, 999, "none").mean()
        loss.backward()
        return loss

    job.write_result(work().detach().numpy(), unpadded(logits.grad.transpose(0, 1)).numpy())
    return work


class Effect(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rec, self.lin = nn.LSTM(1, 40), nn.Linear(40, 1)

    def forward(self, x: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        y, state = self.rec(x, (hidden, cell))
        return self.lin(y), *state


def step(job: Job) -> Work:
    model, path, zeros = Effect().eval(), job.folder / "model.onnx", torch.zeros(1, 1, 40)
    samples = list(prepare(job, model).reshape(-1, 1, 1, 1).numpy())
    torch.onnx.export(
        model, (torch.zeros(1, 1, 1), zeros, zeros.clone()), path, input_names=["x", "h", "c"], dynamo=False
    )
    session = onnx_session(path, job.threads)

    def work() -> list[object]:
        hidden, cell, results = zeros.numpy(), zeros.numpy(), []
        for x in samples:
            y, hidden, cell = session.run(None, {"x": x, "h": hidden, "c": cell})
            results.append(y)
        return results

    job.write_result(np.array(work()))
    return work


def gemm(job: Job) -> Work:
    rows, columns, depth = map(int, job.more[:3])
    x, weights = (
        prepare(job).reshape(rows, depth),
        torch.from_numpy(job.read("weights")).reshape(columns, depth).clone(),
    )
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, rows)
    with_onednn = torch.ops.mkldnn._linear_pointwise.default

    def work() -> Tensor:
        return (
            with_onednn(x, packed, None, "none", [], "")
            if "oneDNN" in job.contestant
            else nn.functional.linear(x, weights)
        )

    job.write_result(work().numpy())
    return work
