"""Writes a job's model to the ONNX file that its setting `graph` names. It takes the arguments of worker.py."""

import sys
from pathlib import Path

import modules
import torch
from worker import Job, job_of


def export(job: Job, path: Path) -> None:
    """Shapes are fixed, which the runtimes like best, unless sequences differ in length. Those go one by one."""
    varying = {}
    x = torch.from_numpy(job.read("x"))
    if job.workload == "step":
        model, inputs = modules.Effect(), [torch.zeros(1, 1, size) for size in (1, 40, 40)]
    elif job.workload == "gemm":
        model = torch.nn.Linear(job.number("inputs"), job.number("outputs"), bias=False)
        model.weight.data = torch.from_numpy(job.read("weights")).view_as(model.weight)
        inputs = [x.view(job.number("rows"), -1)]
    elif job.workload in ("conv", "resnet"):
        model = modules.Conv(job) if job.workload == "conv" else modules.ResNet(job)
        inputs = [x.view(*map(job.number, ("images", "height", "width", "inputs")))]
    else:
        model = modules.Transformer(job) if job.workload == "transformer" else modules.Conformer(job)
        lengths = job.numbers("lengths")
        if len(set(lengths)) == 1:
            inputs = [x.view(len(lengths), lengths[0], -1)]
        else:
            inputs, varying = [x.view(1, sum(lengths), -1)[:, : lengths[0]]], {"x0": {1: "time"}}
    if job.workload != "gemm":
        modules.loaded(job, model)
    names = [f"x{i}" for i in range(len(inputs))]
    with torch.no_grad():
        torch.onnx.export(model, tuple(inputs), path, input_names=names, dynamic_axes=varying, dynamo=False)


if __name__ == "__main__":
    job = job_of(sys.argv[1:])
    graph = Path(job.settings["graph"])
    graph.parent.mkdir(parents=True, exist_ok=True)
    export(job, graph.with_suffix(".partial"))
    graph.with_suffix(".partial").rename(graph)
