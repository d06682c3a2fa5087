"""The workloads of ours/ in PyTorch. Each writes its results, and returns the work to time."""

from collections.abc import Callable

import modules
import torch
from modules import loaded
from torch import Tensor, nn
from torch.nn.utils import rnn
from worker import Job, Work


def prepare(job: Job) -> Tensor:
    torch.set_num_threads(job.threads)
    torch.set_flush_denormal(True)
    return read(job, "x")


def read(job: Job, name: str) -> Tensor:
    return torch.from_numpy(job.read(name)).clone()


def write(job: Job, kind: str, result: Tensor) -> None:
    job.write(kind, result.detach().float().numpy())


def compile_if_named(job: Job, *blocks: nn.Module) -> None:
    """Blocks of one kind share their code, and it serves any number of threads. Inference freezes and packs weights."""
    if "compiled" not in job.contestant:
        return
    torch.compiler.reset()
    options = {"cpp.dynamic_threads": True, "cpp.threads": 2, "freezing": not job.trains}
    for block in blocks:
        block.compile(dynamic=False, fullgraph=True, options=options)


def training(
    job: Job, model: nn.Module, checked: Tensor, forward: Callable[[], Tensor], loss_of: Callable[[Tensor], Tensor]
) -> Work:
    """Forward under autocast, backward, and a step of plain SGD, as in ours/workloads.hpp."""
    parameters, rate = list(model.parameters()), float(job.settings["rate"])

    def work() -> Tensor:
        model.zero_grad()
        with torch.autocast("cpu", enabled=job.precision == "bfloat16"):
            y = forward()
            loss = loss_of(y)
        loss.backward()
        with torch.no_grad():
            torch._foreach_add_(parameters, [parameter.grad for parameter in parameters], alpha=-rate)
        return y

    write(job, "output", work())
    write(job, "gradient", checked.grad)
    return work


def inference(job: Job, model: nn.Module, x: Tensor, forward: Callable[[Tensor], Tensor]) -> Work:
    """In bfloat16 the whole model and its input are converted beforehand, which is faster than autocast."""
    dtype = getattr(torch, job.precision)
    model.to(dtype)
    x = x.to(dtype)
    work: Callable[[], Tensor] = torch.no_grad()(lambda: forward(x))
    write(job, "output", work())
    return work


def with_probe(job: Job, model: nn.Module, checked: Tensor, x: Tensor, forward: Callable[[Tensor], Tensor]) -> Work:
    if not job.trains:
        return inference(job, model, x, forward)
    probe = read(job, "probe")
    return training(job, model, checked, lambda: forward(x), lambda y: (y.flatten() * probe).sum())


def sequences_of(job: Job, x: Tensor) -> list[Tensor]:
    lengths = job.numbers("lengths")
    return list(x.reshape(sum(lengths), -1).split(lengths))


def unpadded(job: Job, y: Tensor) -> Tensor:
    return torch.cat([sequence[:length] for sequence, length in zip(y, job.numbers("lengths"), strict=True)])


def blstm(job: Job) -> Work:
    units = job.number("units")
    first, second = (nn.LSTM(inputs, units, bidirectional=True) for inputs in (job.number("inputs"), 2 * units))
    model = loaded(job, nn.ModuleDict({"first": first, "second": second}))
    padded = job.contestant.endswith("padded")
    x = (rnn.pad_sequence if padded else rnn.pack_sequence)(sequences_of(job, prepare(job)))

    def forward() -> Tensor:
        y = second(first(x)[0])[0]
        return y if padded else y.data

    work = training(job, model, first.weight_ih_l0, forward, lambda y: y.square().sum())
    y = read(job, f"{job.contestant}.output").view(-1, 2 * units)
    if padded:  # the backward direction reads the padding, so only the longest sequence can agree
        write(job, "start", y[:: x.shape[1]])
        for kind in "output", "gradient":
            (job.folder / f"{job.contestant}.{kind}").unlink()
    else:
        write(job, "output", unpadded(job, rnn.pad_packed_sequence(rnn.PackedSequence(y, x.batch_sizes), True)[0]))
    return work


def lstm(job: Job) -> Work:
    first = nn.LSTM(job.number("inputs"), job.number("units"))
    model = loaded(job, nn.ModuleDict({"first": first}))
    x = torch.stack(sequences_of(job, prepare(job)), 1)
    return training(job, model, first.weight_ih_l0, lambda: first(x)[0].transpose(0, 1), lambda y: y.square().sum())


def encoder(job: Job, model: nn.Module, checked: Tensor) -> Work:
    compile_if_named(job, *model.layers)
    lengths = tuple(job.numbers("lengths"))
    if len(set(lengths)) == 1:
        x = prepare(job).view(len(lengths), lengths[0], -1)
        return with_probe(job, model, checked, x, lambda batch: model(batch))
    x = prepare(job).view(1, sum(lengths), -1)
    return with_probe(job, model, checked, x, lambda packed: model(packed, lengths))


def transformer(job: Job) -> Work:
    if job.contestant.endswith(("padded", "nested", "one by one")):
        return stock_transformer(job)
    model = loaded(job, modules.Transformer(job))
    return encoder(job, model, model.layers[0].self_attn.in_proj_weight)


def stock_transformer(job: Job) -> Work:
    """`nn.TransformerEncoder`. In inference it turns a padded batch into a nested tensor."""
    layer = nn.TransformerEncoderLayer(*map(job.number, ("width", "heads", "inner")), dropout=0, batch_first=True)
    model = loaded(job, nn.TransformerEncoder(layer, job.number("layers")))
    checked, lengths = model.layers[0].self_attn.in_proj_weight, job.numbers("lengths")
    if job.contestant.endswith("one by one"):
        x = prepare(job).view(1, sum(lengths), -1)
        return with_probe(job, model, checked, x, lambda packed: modules.each_sequence(model, packed, tuple(lengths)))
    padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
    x = rnn.pad_sequence(sequences_of(job, prepare(job)), True)
    return with_probe(job, model, checked, x, lambda padded: unpadded(job, model(padded, src_key_padding_mask=padding)))


def conformer(job: Job) -> Work:
    model = loaded(job, modules.Conformer(job))
    return encoder(job, model, model.front.conv2.weight)


def images_of(job: Job) -> Tensor:
    return prepare(job).view(*map(job.number, ("images", "height", "width", "inputs")))


def conv(job: Job) -> Work:
    model, x = loaded(job, modules.Conv(job)), images_of(job)
    if not job.trains:
        return inference(job, model, x, model)
    needs_gradient = job.number("input_gradient") == 1
    return training(job, model, model.weight, lambda: model(x.detach().requires_grad_(needs_gradient)), torch.sum)


def resnet(job: Job) -> Work:
    model = loaded(job, modules.ResNet(job))
    if not job.trains:
        for unit in [unit for unit in model.modules() if isinstance(unit, modules.ResNetUnit)]:
            unit.fold()
    x = images_of(job)
    work = with_probe(job, model, model.body.first.conv.weight, x, model)
    if job.trains and job.precision == "float32":
        # PyTorch's own gradient in float32 can be as far from this one as two contestants may be apart.
        exact = loaded(job, modules.ResNet(job)).double()
        (exact(x.double()).flatten() * read(job, "probe")).sum().backward()
        write(job, "gradient", exact.body.first.conv.weight.grad)
    return work


class Head(nn.Linear):
    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(super().forward(x), labels, reduction="none")


def head(job: Job) -> Work:
    model = loaded(job, Head(job.number("inputs"), job.number("classes")))
    compile_if_named(job, model)
    x, labels = prepare(job).view(job.number("frames"), -1), read(job, "labels").long()
    return training(job, model, model.weight, lambda: model(x.detach().requires_grad_(), labels), torch.mean)


def ctc(job: Job) -> Work:
    logits = rnn.pad_sequence(sequences_of(job, prepare(job))).requires_grad_()
    labels, lengths, counts = read(job, "labels").long(), job.numbers("lengths"), job.numbers("label_counts")

    def work() -> Tensor:
        logits.grad = None
        scores = logits.log_softmax(2)
        loss = nn.functional.ctc_loss(scores, labels, lengths, counts, job.number("classes"), "none").mean()
        loss.backward()
        return loss

    write(job, "output", work())
    write(job, "gradient", unpadded(job, logits.grad.transpose(0, 1)))
    return work


def gemm(job: Job) -> Work:
    dtype, rows = getattr(torch, job.precision), job.number("rows")
    x = prepare(job).view(rows, -1).to(dtype)
    weights = read(job, "weights").view(job.number("outputs"), -1).to(dtype)
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, rows)
    with_onednn = torch.ops.mkldnn._linear_pointwise.default

    def on_packed() -> Tensor:
        return with_onednn(x, packed, None, "none", [], "")

    work = on_packed if "oneDNN" in job.contestant else lambda: nn.functional.linear(x, weights)
    write(job, "output", work())
    return work
